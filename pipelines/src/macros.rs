//! Boilerplate for serializing.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{Deserializer, Error, Unexpected, Visitor};

/// A fieldless enum with one spelling for JSON, SQL, flags and people.
#[macro_export]
macro_rules! word_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::text::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|value| value.as_str().eq_ignore_ascii_case(text));
                let expected = || format!("one of {}", [$($word),+].join(", "));
                found.copied().ok_or_else(|| $crate::text::ParseError::new(text, expected()))
            }
        }

        $crate::serde_as_text!($name, "enum": [$($word),+]);
    };
}

/// Serializes a type by `Display` and deserializes it by `FromStr`. Keywords may narrow its schema.
#[macro_export]
macro_rules! serde_as_text {
    ($name:ty $(, $($keywords:tt)+)?) => {
        impl $crate::schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut $crate::schemars::SchemaGenerator) -> $crate::schemars::Schema {
                $crate::schemars::json_schema!({ "type": "string" $(, $($keywords)+)? })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::from_text(deserializer)
            }
        }
    };
}

/// Takes only text. Of a number in its place, such as a duration with no unit, it says what the parser would.
pub fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(given: D) -> Result<T, D::Error> {
    struct Text<T>(PhantomData<T>);

    impl<T: FromStr<Err: Display>> Text<T> {
        fn refuse<E: Error>(self, number: impl Display) -> Result<T, E> {
            self.visit_str(&number.to_string()).and(Err(E::invalid_type(Unexpected::Other("a number"), &"a string")))
        }
    }

    impl<T: FromStr<Err: Display>> Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }

        fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
            self.refuse(number)
        }

        fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
            self.refuse(number)
        }

        fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
            self.refuse(number)
        }
    }

    // A binary format cannot say what it holds.
    let text = Text(PhantomData);
    if given.is_human_readable() { given.deserialize_any(text) } else { given.deserialize_str(text) }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
