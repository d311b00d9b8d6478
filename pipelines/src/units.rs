//! Times, durations, sizes and money, as users write them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::serde_as_text;
use crate::text::ParseError;

/// A time that is less far ahead may be from another machine's clock, and does not show that this one was set back.
pub const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(60);

/// Milliseconds since the Unix epoch. Serialized as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The last that RFC 3339 can spell.
    const LATEST: Timestamp = Timestamp(253_402_300_799_000);

    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    pub fn plus(self, duration: Duration) -> Timestamp {
        Timestamp(self.0.saturating_add(duration.as_millis() as i64))
    }

    pub fn minus(self, span: Span) -> Timestamp {
        Timestamp(self.0.saturating_sub(span.millis()))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + (*self).min(Self::LATEST).since(Timestamp(0))).fmt(f)
    }
}

impl FromStr for Timestamp {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let time = humantime::parse_rfc3339(text);
        time.map(Self::from).map_err(|_| ParseError::new(text, "an RFC 3339 time in UTC"))
    }
}

serde_as_text!(Timestamp, "format": "date-time");

/// A positive duration such as `500ms`, `1h30m` or `2w`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    /// Far beyond any use, and small enough that adding it to a clock cannot overflow.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn days(days: u64) -> Self {
        Self::seconds(days * 24 * 3600)
    }

    pub fn millis(self) -> i64 {
        self.0.as_millis() as i64
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.millis().max(1);
        for (unit, size) in [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)] {
            if left >= size {
                write!(f, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        Ok(())
    }
}

impl FromStr for Span {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // Lower case first: to humantime `30M` is thirty months, which nobody means.
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(duration) if (Duration::from_millis(1)..=Self::LONGEST).contains(&duration) => Ok(Self(duration)),
            _ if text.trim().parse::<f64>().is_ok_and(|number| number > 0.0) => {
                Err(ParseError::new(text, "a duration; give it a unit, as in 500ms, 90s, 1h30m, 7d or 2w"))
            }
            _ => Err(ParseError::new(text, "a duration above zero, such as 500ms, 90s, 1h30m, 7d or 2w")),
        }
    }
}

serde_as_text!(Span);

/// A number of bytes such as `64MB` or `1GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "SizeSpelling")]
pub struct Size(pub u64);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a size such as 512KB, 64MB or 1GiB")]
enum SizeSpelling {
    Bytes(u64),
    Text(String),
}

impl TryFrom<SizeSpelling> for Size {
    type Error = ParseError;

    fn try_from(spelling: SizeSpelling) -> Result<Self, ParseError> {
        match spelling {
            SizeSpelling::Bytes(bytes) => Ok(Self(bytes)),
            SizeSpelling::Text(text) => match text.trim().parse::<bytesize::ByteSize>() {
                Ok(size) => Ok(Self(size.as_u64())),
                Err(_) => Err(ParseError::new(&text, "a size such as 512KB, 64MB or 1GiB")),
            },
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0).display().si().fmt(f)
    }
}

/// US dollars. As input it is above zero, and may be written `10`, `2.50` or `$10`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
pub struct Usd(pub f64);

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 > 0.0 && self.0 < 0.1 { 4 } else { 2 };
        write!(f, "${:.decimals$}", self.0)
    }
}

impl FromStr for Usd {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let number = text.trim().trim_start_matches('$').parse::<f64>().ok();
        let number = number.filter(|number| number.is_finite() && *number > 0.0);
        number.map(Self).ok_or_else(|| ParseError::new(text, "an amount of US dollars above zero, such as 10 or 2.50"))
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected an amount of US dollars, such as 10 or 2.50")]
        enum Spelling {
            Number(f64),
            Text(String),
        }
        let text = match Spelling::deserialize(deserializer)? {
            Spelling::Number(number) => number.to_string(),
            Spelling::Text(text) => text,
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

/// To two figures or so, for people.
pub fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        for (text, millis) in [("500ms", 500), ("1h30m", 5_400_000), ("1h 30M", 5_400_000), ("2w", 1_209_600_000)] {
            assert_eq!(text.parse::<Span>().unwrap().millis(), millis, "{text}");
        }
        for text in ["", "0s", "10", "-1s", "soon", "999999y"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn durations_survive_being_written_and_read() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let span = Span(Duration::from_millis(rng.u64(1..10_000_000_000)));
            assert_eq!(span.to_string().parse::<Span>().unwrap(), span);
        }
    }
}
