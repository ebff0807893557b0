//! The JSON form of enums: written without their prefix, and read in any case and spacing.

/// Whether `typed` is `name` once case, hyphens, spaces and underscores are set aside.
pub fn same_word(typed: &str, name: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|byte| !b"-_ ".contains(byte)).map(|byte| byte.to_ascii_uppercase())
    }
    letters(typed).eq(letters(name))
}

macro_rules! json_enum {
    ($name:ident, $prefix:literal, $numbers:expr) => {
        impl $name {
            /// Every value, the unspecified one first.
            pub fn all() -> impl Iterator<Item = Self> {
                $numbers.into_iter().filter_map(|number: i32| Self::try_from(number).ok())
            }

            /// The name that JSON uses.
            pub fn name(self) -> &'static str {
                let full = self.as_str_name();
                full.strip_prefix($prefix).unwrap_or(full)
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(typed: &str) -> Result<Self, String> {
                use crate::json_enum::same_word;
                Self::all()
                    .find(|value| same_word(typed, value.name()) || typed == value.as_str_name())
                    .ok_or_else(|| {
                        let names: Vec<_> = Self::all()
                            .map(Self::name)
                            .filter(|name| *name != "UNSPECIFIED")
                            .collect();
                        format!("unknown value {typed:?}; use one of {}", names.join(", "))
                    })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                use serde::de::Error;
                match crate::json_enum::NameOrNumber::deserialize(deserializer)? {
                    crate::json_enum::NameOrNumber::Name(name) => {
                        name.parse().map_err(D::Error::custom)
                    }
                    crate::json_enum::NameOrNumber::Number(number) => {
                        Self::try_from(number).map_err(D::Error::custom)
                    }
                }
            }
        }
    };
}

#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "expected the name of a value, in quotes")]
pub(crate) enum NameOrNumber {
    Name(String),
    Number(i32),
}
