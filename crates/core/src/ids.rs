//! Identifiers, each a type of its own so that one cannot be passed for another.

/// Declares a string identifier that is stored and printed as its text.
#[macro_export]
macro_rules! string_id {
    ($($(#[$doc:meta])* $name:ident),+ $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(&self.0)
            }
        }
    )+};
}

string_id! {
    VolumeId,
    InstanceId,
    SnapshotId,
    /// The name of an Auto Scaling group.
    AsgName,
    /// Names one entry of the history, as `<job>-<time>-<digest>`.
    ChangeId,
}
