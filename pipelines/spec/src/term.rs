//! The syntax of `${{ }}` and `if`.

use covey_pipelines::text::shorten;

use crate::limits::EXPRESSION_DEPTH;

/// An expression as written, with names that are not yet looked up.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Text(String),
    Param(String),
    Matrix(String),
    Output { step: String, key: String },
    State(String),
    Success,
    Failure,
    Always,
    Not(Box<Term>),
    And(Box<Term>, Box<Term>),
    Or(Box<Term>, Box<Term>),
    Equal(Box<Term>, Box<Term>),
    Join(Vec<Term>),
}

impl Term {
    /// Visits this and every term within it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        visit(self);
        match self {
            Term::Not(inner) => inner.walk(visit),
            Term::And(left, right) | Term::Or(left, right) | Term::Equal(left, right) => {
                left.walk(visit);
                right.walk(visit);
            }
            Term::Join(parts) => parts.iter().for_each(|part| part.walk(visit)),
            _ => {}
        }
    }

    fn has_status(&self) -> bool {
        let mut found = false;
        self.walk(&mut |term| found |= matches!(term, Term::Success | Term::Failure | Term::Always));
        found
    }
}

#[derive(Debug)]
pub struct BadTerm {
    pub message: String,
    pub hint: &'static str,
}

const VALUES: &str = "a value is params.NAME, matrix.NAME, steps.NAME.outputs.KEY, steps.NAME.state or 'text' in \
                      single quotes";

fn bad<T>(message: impl Into<String>, hint: &'static str) -> Result<T, BadTerm> {
    Err(BadTerm { message: message.into(), hint })
}

pub fn template(mut text: &str) -> Result<Term, BadTerm> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("${{") {
        parts.extend((!before.is_empty()).then(|| Term::Text(before.to_owned())));
        let mut parser = Parser { rest };
        let term = parser.or(0)?.term;
        parser.expect("}}")?;
        if term.has_status() {
            return bad("success(), failure() and always() work only in `if`", "read steps.NAME.state instead");
        }
        parts.push(term);
        text = parser.rest;
    }
    if !text.is_empty() || parts.is_empty() {
        parts.push(Term::Text(text.to_owned()));
    }
    Ok(if parts.len() == 1 { parts.remove(0) } else { Term::Join(parts) })
}

/// One with no status function comes back as `success() && …`.
pub fn condition(text: &str) -> Result<Term, BadTerm> {
    let mut parser = Parser { rest: text };
    let wrapped = parser.eat("${{");
    let term = parser.or(0)?.term;
    if wrapped {
        parser.expect("}}")?;
    }
    if !parser.rest.trim().is_empty() {
        return parser.unexpected("the end", "`if` is one expression: put all of it inside `${{ }}`, or none");
    }
    Ok(if term.has_status() { term } else { Term::And(Box::new(Term::Success), Box::new(term)) })
}

struct Parsed {
    term: Term,
    /// A long chain of `||` is deep with no parentheses, and all that walks a term recurses.
    height: usize,
}

fn within_limit(depth: usize) -> Result<usize, BadTerm> {
    if depth > EXPRESSION_DEPTH {
        let message = format!("this expression goes past the depth limit of {EXPRESSION_DEPTH}");
        return bad(message, "work it out in a step, and read that step's output");
    }
    Ok(depth)
}

fn pair(make: fn(Box<Term>, Box<Term>) -> Term, left: Parsed, right: Parsed) -> Result<Parsed, BadTerm> {
    let height = within_limit(left.height.max(right.height) + 1)?;
    Ok(Parsed { term: make(Box::new(left.term), Box::new(right.term)), height })
}

fn not(inner: Parsed) -> Result<Parsed, BadTerm> {
    Ok(Parsed { height: within_limit(inner.height + 1)?, term: Term::Not(Box::new(inner.term)) })
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), BadTerm> {
        if self.eat(token) {
            return Ok(());
        }
        self.unexpected(&format!("`{token}`"), "the operators are ==, !=, &&, || and !")
    }

    fn unexpected<T>(&self, expected: &str, hint: &'static str) -> Result<T, BadTerm> {
        match self.rest.trim() {
            "" => bad(format!("expected {expected}, but the expression ends"), hint),
            rest => bad(format!("expected {expected}, but found `{}`", shorten(rest, 30)), hint),
        }
    }

    fn or(&mut self, depth: usize) -> Result<Parsed, BadTerm> {
        let mut left = self.and(depth)?;
        while self.eat("||") {
            left = pair(Term::Or, left, self.and(depth)?)?;
        }
        Ok(left)
    }

    fn and(&mut self, depth: usize) -> Result<Parsed, BadTerm> {
        let mut left = self.comparison(depth)?;
        while self.eat("&&") {
            left = pair(Term::And, left, self.comparison(depth)?)?;
        }
        Ok(left)
    }

    fn comparison(&mut self, depth: usize) -> Result<Parsed, BadTerm> {
        let left = self.operand(depth)?;
        if self.eat("==") {
            pair(Term::Equal, left, self.operand(depth)?)
        } else if self.eat("!=") {
            not(pair(Term::Equal, left, self.operand(depth)?)?)
        } else {
            Ok(left)
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Parsed, BadTerm> {
        within_limit(depth)?;
        if self.eat("!") {
            return not(self.operand(depth + 1)?);
        }
        if self.eat("(") {
            let inner = self.or(depth + 1)?;
            return self.expect(")").map(|()| inner);
        }
        let term = if self.eat("'") { self.literal()? } else { self.word()? };
        Ok(Parsed { term, height: 0 })
    }

    /// Within it, `''` is one quote.
    fn literal(&mut self) -> Result<Term, BadTerm> {
        let mut text = String::new();
        while let Some((part, rest)) = self.rest.split_once('\'') {
            text.push_str(part);
            let doubled = rest.strip_prefix('\'');
            self.rest = doubled.unwrap_or(rest);
            if doubled.is_none() {
                return Ok(Term::Text(text));
            }
            text.push('\'');
        }
        bad("a `'` is never closed", "write '' for a quote within text")
    }

    fn word(&mut self) -> Result<Term, BadTerm> {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        if word.is_empty() {
            return self.unexpected("a value", VALUES);
        }
        self.rest = rest;
        if self.eat("(") {
            let term = match word {
                "success" => Term::Success,
                "failure" => Term::Failure,
                "always" => Term::Always,
                _ => return bad(format!("unknown function `{word}`"), "choose from: success(), failure(), always()"),
            };
            return self.expect(")").map(|()| term);
        }
        let is_number = word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
        Ok(match word.splitn(5, '.').collect::<Vec<_>>()[..] {
            ["params", name] => Term::Param(name.into()),
            ["matrix", name] => Term::Matrix(name.into()),
            ["steps", step, "state"] => Term::State(step.into()),
            ["steps", step, "outputs", key] if !key.is_empty() => Term::Output { step: step.into(), key: key.into() },
            ["true" | "false"] => Term::Text(word.into()),
            _ if is_number => Term::Text(word.into()),
            _ => return bad(format!("unknown value `{word}`"), VALUES),
        })
    }
}
