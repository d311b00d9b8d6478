//! `{name}` placeholders. Other braces are text, so JSON and `${VAR}` need no escaping.

pub enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

/// Splits `template`. `{{name}}` is the text `{name}`.
pub fn pieces(template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (open, _) in template.match_indices('{') {
        let inside = &template[open + 1..];
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let (name, after) = inside.split_at(inside.find(|c| !is_name(c)).unwrap_or(inside.len()));
        let before = &template[done..open];
        if name.is_empty() || !after.starts_with('}') || before.ends_with('$') {
            continue;
        }
        let end = open + name.len() + 2;
        if let (Some(before), true) = (before.strip_suffix('{'), after.starts_with("}}")) {
            pieces.extend([Piece::Text(before), Piece::Text(&template[open..end])]);
            done = end + 1;
        } else {
            pieces.extend([Piece::Text(before), Piece::Placeholder(name)]);
            done = end;
        }
    }
    pieces.push(Piece::Text(&template[done..]));
    pieces
}

pub fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    pieces(template).into_iter().filter_map(|piece| match piece {
        Piece::Placeholder(name) => Some(name),
        Piece::Text(_) => None,
    })
}
