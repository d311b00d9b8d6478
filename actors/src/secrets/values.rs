//! Which values of settings are secrets. Refusing a patch takes more certainty than masking a variable does.

use covey_conversation::redact::Redactor;
use covey_git::sandbox::Secret;
use covey_pipelines::job::secrets::{is_clearly_secret, is_distinctive, keys_in, password_in, words_of};

/// The last line of a key can be short enough to occur by chance.
const SHORTEST_LINE: usize = 32;
/// `TOKEN_URL` and its like belong in code.
const OPEN_ENDS: &str = "URL URI ENDPOINT PREFIX HEADER TYPE TTL EXPIRY EXPIRATION LIFETIME TIMEOUT MS SECONDS \
    SIZE LIMIT ISSUER AUDIENCE ALGORITHM HASHER SCHEME METHOD MODE BACKEND PROVIDER";
/// `SORT_KEY` and its like name a column, an object or a cookie.
const KEYS_THAT_NAME: &str =
    "SORT PARTITION RANGE PRIMARY FOREIGN ROUTING CACHE STORAGE S3 OBJECT IDEMPOTENCY SESSION COOKIE PROJECT";
const STARTS_OF_NO_SECRET: &str = "${ $( < ./ ~/ pk_live_ pk_test_";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

pub fn in_file(file: &str, text: &str) -> Vec<Secret> {
    let mut found = Vec::from_iter(text.lines().flat_map(in_line));
    let redactor = Redactor::default();
    let by_shape =
        redactor.find(text).into_iter().flat_map(|(_, place)| telltales(&format!("a secret in {file}"), &text[place]));
    for secret in as_a_shell_reads(text).into_iter().chain(by_shape) {
        if found.iter().all(|known| known.text != secret.text) {
            found.push(secret);
        }
    }
    found
}

/// Programs differ on escapes and on quotes that span lines, so `. ./.env` may give other values than [`in_line`].
fn as_a_shell_reads(text: &str) -> Vec<Secret> {
    let (mut found, mut rest) = (Vec::new(), text);
    while let Some(line) = rest.lines().next() {
        let mut lines_read = 1;
        if let Some(((name, _), (front, value))) = setting(line).zip(line.split_once('='))
            && front.ends_with(name)
            && value.contains(['\\', '"', '\''])
        {
            // An apostrophe within a bare value opens nothing for most readers.
            let source = if value.starts_with(['"', '\'']) { &rest[front.len() + 1..] } else { value };
            let mut words = shlex::Shlex::new(source);
            found.extend(words.next().iter().flat_map(|word| of_setting(name, word)));
            lines_read = (words.line_no - 1).max(1);
        }
        rest = rest.splitn(lines_read + 1, '\n').nth(lines_read).unwrap_or_default();
    }
    found
}

fn in_line(line: &str) -> Vec<Secret> {
    // Connection strings hold settings of their own.
    let settings = Vec::from_iter([line].into_iter().chain(line.split(';').skip(1)).filter_map(setting));
    let secrets = settings.iter().flat_map(|(name, value)| of_setting(name, value));
    secrets.map(|secret| Secret { name: settings[0].0.into(), ..secret }).collect()
}

/// The name and value of a line of shell, INI, TOML, YAML or JSON.
fn setting(line: &str) -> Option<(&str, String)> {
    let (name, value) = line.split_once('=').filter(|(name, _)| !name.contains(": ")).or(line.split_once(':'))?;
    let name = name.trim_end_matches([' ', '\t', '"', '\'']).rsplit([' ', '\t', '"', '\'', ':', '\u{feff}']).next()?;
    let value = value.trim();
    let value = match value.chars().next()? {
        '"' => value[1..].replace("\\\"", "\0").split('"').next()?.replace('\0', "\""),
        '\'' => value[1..].split('\'').next()?.into(),
        _ => value.split(" #").next()?.trim_end().into(),
    };
    Some((name, value))
}

pub fn of_setting(name: &str, value: &str) -> Vec<Secret> {
    let upper = name.to_uppercase();
    let (front, last) = upper.rsplit_once('_').unwrap_or(("", &upper));
    let kind = front.rsplit('_').next().unwrap_or_default();
    let is_a_name = last == "KEY" && is_among(kind, KEYS_THAT_NAME) && !is_clearly_secret(front, "");
    let is_open = upper.contains("PUBLI") || is_among(last, OPEN_ENDS) || (is_a_name && words_of(value).is_some());
    let name_that_counts = if is_open { "" } else { name };
    let is_a_salt = last == "SALT" && !is_open && words_of(value).is_none();
    let whole = (is_a_salt || is_clearly_secret(name_that_counts, value)).then_some(value);
    let secrets = keys_in(name_that_counts, value).unwrap_or(Vec::from_iter(whole));
    secrets.into_iter().flat_map(|secret| telltales(name, secret)).collect()
}

fn is_a_placeholder(value: &str) -> bool {
    let has = |known| words_of(value).is_some_and(|words| words.iter().any(|word| is_among(word, known)));
    (has("your here") && has("key token secret password"))
        || (has("change replace") && has("me this"))
        || has("changeme")
        || value.to_lowercase().ends_with("xxxxxxxx")
}

/// The parts of a value that cannot have come from anywhere else.
fn telltales(name: &str, value: &str) -> Vec<Secret> {
    let password = password_in(value.as_bytes()).map(|password| String::from_utf8_lossy(&password).into_owned());
    let lines = password.as_deref().unwrap_or(value).lines().flat_map(|line| line.split("\\n")).map(str::trim);
    let mut parts = Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with("-----")));
    let whole = parts.join("\n");
    if parts.len() > 1 {
        parts.retain(|line| line.len() >= SHORTEST_LINE);
        // Keys of one kind can share their first line.
        parts.drain(..usize::from(parts.len() > 1));
        parts.push(&whole);
    }
    let is_open = |text: &str| STARTS_OF_NO_SECRET.split(' ').any(|start| text.starts_with(start));
    parts.retain(|text| is_distinctive(text.as_bytes()) && !is_a_placeholder(text) && !is_open(text));
    parts.into_iter().map(|text| Secret { name: name.into(), text: text.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_its_secrets_and_no_common_value() {
        let [first, second] = ["A", "B"].map(|letter| letter.repeat(64));
        let body = format!("{first}\n{second}\nCC==");
        let key = format!("-----BEGIN {0}-----\n{body}\n-----END {0}-----\n", "PRIVATE KEY");
        for (text, expected) in [
            ("\u{feff}export MAIL_KEY='two words 1' # old\r\n", &["two words 1"][..]),
            ("SECRET_KEY_BASE = abc123def456 # note", &["abc123def456"]),
            ("  \"signing_key\": \"abc123def4==\",", &["abc123def4=="]),
            ("//registry.example.com/:_authToken=abc123def456", &["abc123def456"]),
            ("DATABASE_URL=postgres://app:s3cret%40pass@db/app", &["s3cret@pass", "s3cret%40pass"]),
            (r#"ROOT_PW="p\"w9Xk2LmN4pQ" # "old""#, &["p\"w9Xk2LmN4pQ"]),
            (r#"A_TOKEN="zq81kf\$jw72""#, &[r"zq81kf\$jw72", "zq81kf$jw72"]),
            (r"A_TOKEN=zq81kf\\jw72", &[r"zq81kf\\jw72", r"zq81kf\jw72"]),
            (r"A_TOKEN='zq81kf'\''jw72'", &["zq81kf'jw72"]),
            ("A_KEY=\"zq81kf\r\nzq22kf\"\r\nB_KEY='a1'\"b2c3d4e5\"\r\n", &["zq81kf\nzq22kf", "a1b2c3d4e5"]),
            ("A_KEY='a1' # x\nB_KEY='a\nb' # y\nC_KEY='a1'b2c3d4e5\n", &["a1b2c3d4e5"]),
            ("A_KEY=it's\nHOST=db.example.com\nNOTE=that's", &[]),
            ("API_KEYS=k1Aa9Zx81LmQ0, k2Bb7Yw62KnP1", &["k1Aa9Zx81LmQ0", "k2Bb7Yw62KnP1"]),
            (r#"API_KEYS=["k1Aa9Zx81LmQ0", "k2Bb7Yw62KnP1"]"#, &["k1Aa9Zx81LmQ0", "k2Bb7Yw62KnP1"]),
            ("API_KEYS='k1Aa9Zx81LmQ0 k2Bb7Yw62KnP1'", &["k1Aa9Zx81LmQ0", "k2Bb7Yw62KnP1"]),
            ("API_KEYS=k1Aa9Zx81LmQ0;k2Bb7Yw62KnP1", &["k1Aa9Zx81LmQ0", "k2Bb7Yw62KnP1"]),
            ("DSN=app:Gk2Jj8Hh4Ff@tcp(db:3306)/app\nDBPASS=Lo8Ki6Ju4Hy2", &["Gk2Jj8Hh4Ff", "Lo8Ki6Ju4Hy2"]),
            ("BLOBS=AccountName=shop;AccountKey=Zm9vYmFy0Q==;Suffix=example.net", &["Zm9vYmFy0Q=="]),
            ("SESSION_KEY=9f86d081884c7d65\nSESSION_SALT=Q7mR2xLp9v", &["9f86d081884c7d65", "Q7mR2xLp9v"]),
            ("SIGNING_KEY=correct-horse-battery", &["correct-horse-battery"]),
            ("S3_SECRET_KEY=minio-admin\nSECRET_SESSION_KEY=your-blue-cat", &["minio-admin", "your-blue-cat"]),
            (&key, &[&second, &body]),
            ("DATABASE_URL=postgres://postgres:postgres@localhost/app\nDB_PASSWORD=postgres\nUSE_KEY=true", &[]),
            ("HOST=db.example.com\nTOKEN_URL=https://example.com/t\nKEY_FILE=/etc/a.key\nA_KEY=${B_KEY}", &[]),
            ("SORT_KEY=created_at\nPARTITION_KEY=customer_id_v2\nS3_KEY=uploads/avatar.png", &[]),
            ("STORAGE_KEY=user-preferences\nIDEMPOTENCY_KEY=Idempotency-Key\nSESSION_KEY=connect.sid", &[]),
            ("TOKEN_ISSUER=https://auth.example.com\nMAX_TOKENS=10000000\nSORT_KEYS=created_at,user_name", &[]),
            ("TOKEN_TTL_MS=86400000\nPASSWORD_HASHER=argon2id\nGIT_ASKPASS=/usr/bin/ask", &[]),
            ("SECRET_KEY=change-me-in-production\nAPI_KEY=sk-xxxxxxxxxxxxxxxx", &[]),
            ("OPENAI_API_KEY=your-api-key-here\nSTRIPE_KEY=pk_test_a1B2c3D4e5F6g7H8i9J0k1L2", &[]),
        ] {
            let found: Vec<String> = in_file(".env", text).into_iter().map(|secret| secret.text).collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}
