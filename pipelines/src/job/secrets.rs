//! Which variables are secret without having been declared so.

use percent_encoding::percent_decode;

const TELLING_WORDS: [&str; 6] = ["TOKEN", "KEY", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE"];
pub const SHORTEST_SECRET: usize = 8;
/// A shorter value that has only letters is taken for a word, such as `postgres` or `development`.
const SHORTEST_OF_LETTERS: usize = 12;

/// Whether its value is to be masked, and kept out of the store.
pub fn is_secret(name: &[u8], value: &[u8]) -> bool {
    let holds = |word: &&str| name.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()));
    value.len() >= SHORTEST_SECRET
        && (TELLING_WORDS.iter().any(holds) || name == b"COVEY_STORAGE_URL" || is_a_password(name, value))
}

/// Whether a secret is more than a lookalike, such as `KEYCLOAK_REALM` or `SSH_KEY_PATH`.
pub fn is_clearly_secret(name: &str, value: &str) -> bool {
    let words: Vec<String> = name.split('_').map(str::to_uppercase).collect();
    let is_telling = words.iter().any(|word| TELLING_WORDS.iter().any(|telling| word.ends_with(telling)));
    let is_a_place = words.last().is_some_and(|last| ["PATH", "FILE", "DIR", "NAME"].contains(&last.as_str()));
    (is_telling && !is_a_place) || is_a_password(name.as_bytes(), value.as_bytes())
}

fn is_a_password(name: &[u8], value: &[u8]) -> bool {
    // As in `host=db password=…` and `jdbc:postgresql://db/x?password=…`.
    let is_a_setting = |part: &[u8]| part[..9].eq_ignore_ascii_case(b"password=") && !b"&; ".contains(&part[9]);
    let ends_in = |ends: &str| ends.split(' ').any(|end| name.ends_with(end.as_bytes()));
    // `MYSQL_PWD` is one, and `ORIGINAL_PWD` is a folder.
    (ends_in("PASS _PW") && !ends_in("BYPASS COMPASS ASKPASS"))
        || (ends_in("_PWD") && !value.starts_with(b"/"))
        || login_in(value).is_some()
        || value.windows(10).any(is_a_setting)
}

/// The `user:password` of a value that is an address with a password.
pub fn login_in(value: &[u8]) -> Option<&[u8]> {
    // Go's driver for MySQL takes `me:password@tcp(db:3306)/app`.
    let before = |mark: &[u8]| Some(&value[..value.windows(mark.len()).rposition(|part| part == mark)?]);
    let login = login_in_url(value).or_else(|| before(b"@tcp(")).or_else(|| before(b"@unix("))?;
    login.split_last()?.1.contains(&b':').then_some(login)
}

fn login_in_url(value: &[u8]) -> Option<&[u8]> {
    let (scheme, rest) = value.split_at(value.iter().position(|byte| b"/ ".contains(byte))?);
    let rest = rest.strip_prefix(b"//").filter(|_| scheme.ends_with(b":"))?;
    let authority = rest.split(|byte| b"/ \n".contains(byte)).next()?;
    Some(&authority[..authority.iter().rposition(|byte| *byte == b'@')?])
}

/// The password of such an address, as a program that has read it would print it.
pub fn password_in(value: &[u8]) -> Option<Vec<u8>> {
    Some(percent_decode(login_in(value)?.splitn(2, |byte| *byte == b':').nth(1)?).collect())
}

/// The keys in a variable such as `API_KEYS`, however its list is written. `None` if its name is not that of a list.
pub fn keys_in<'v>(name: &str, value: &'v str) -> Option<Vec<&'v str>> {
    let last = name.rsplit('_').next()?.to_uppercase();
    let separator = [',', ';', '\n'].into_iter().find(|it| value.contains(*it)).unwrap_or(' ');
    let items = value.split(separator).map(|item| item.trim_matches([' ', '\r', '\n', '[', ']', '"', '\'']));
    let keys = items.filter(|item| is_distinctive(item.as_bytes()) && words_of(item).is_none());
    ["KEYS", "TOKENS", "SECRETS", "PASSWORDS"].contains(&last.as_str()).then(|| keys.collect())
}

/// Of a value such as `customer_id_v2` or `uploads/avatar.png`, which no generator of keys would give.
pub fn words_of(value: &str) -> Option<Vec<&str>> {
    let is_a_word = |word: &&str| {
        let letters = word.trim_end_matches(|it: char| it.is_ascii_digit());
        word.len() < 16 && letters.bytes().skip(1).all(|it| it.is_ascii_lowercase())
    };
    Some(Vec::from_iter(value.split(['-', '_', '.', '/', ':']))).filter(|words| words.iter().all(is_a_word))
}

/// Whether a text would hardly occur by chance.
pub fn is_distinctive(text: &[u8]) -> bool {
    text.len() >= if text.iter().all(u8::is_ascii_alphabetic) { SHORTEST_OF_LETTERS } else { SHORTEST_SECRET }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_with_a_password_has_a_login() {
        for (value, login) in [
            ("postgresql+psycopg://me:p@ss@db:5432/x", Some("me:p@ss")),
            ("jdbc:mysql://me:pass@db/x", Some("me:pass")),
            ("redis://:pass@cache", Some(":pass")),
            ("me:p/ss@tcp(db:3306)/x", Some("me:p/ss")),
            ("mysql://me:pass@tcp(db:3306)/x", Some("me:pass")),
            ("me@unix(/run/mysqld.sock)/x", None),
            ("ssh://git@example.com:22/x", None),
            ("https://me:@example.com", None),
            ("https://example.com:8443/@me", None),
            ("me:pass@example.com", None),
        ] {
            assert_eq!(login_in(value.as_bytes()), login.map(str::as_bytes), "{value}");
        }
    }
}
