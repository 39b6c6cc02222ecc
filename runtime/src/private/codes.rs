//! What the generated enum of a tool's error codes is made of.

use crate::Error;

/// The code of `error`, if the tool with this name in tools.yaml gave it.
pub fn code_of<'a>(error: &'a Error, tool: &str) -> Option<&'a str> {
    error.code_of(tool)
}

/// Gives the enum of a tool's codes its methods.
#[doc(hidden)]
#[macro_export]
macro_rules! __error_codes {
    ($name:ident of $tool:literal { $($text:literal => $variant:ident),* }) => {
        impl $name {
            /// The code of `error`, if it is one of these and this tool gave it.
            #[inline]
            pub fn of(error: &$crate::Error) -> ::core::option::Option<Self> {
                match $crate::__private::code_of(error, $tool)? {
                    $($text => ::core::option::Option::Some(Self::$variant),)*
                    _ => ::core::option::Option::None,
                }
            }

            /// The code as tools.yaml and `Error::code` have it.
            #[inline]
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }

        impl ::core::fmt::Display for $name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
