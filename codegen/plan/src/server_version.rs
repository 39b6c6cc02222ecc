//! Which major release of which database server.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A server's major release, such as `PostgreSQL 16` or `MariaDB 10.11`. It is stored as that text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ServerVersion {
    product: Product,
    major: Major,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Product {
    Postgres,
    Mysql,
    Mariadb,
}

impl Product {
    const ALL: [Self; 3] = [Self::Postgres, Self::Mysql, Self::Mariadb];

    fn name(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Mysql => "MySQL",
            Self::Mariadb => "MariaDB",
        }
    }
}

/// The first one or two numbers of a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Major(u16, Option<u16>);

impl Major {
    /// The numbers that `text` starts with, as in `18beta1` or `10.11.6-MariaDB`.
    pub fn parse(text: &str) -> Option<Self> {
        let end = text
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len());
        let mut numbers = text[..end].split('.').map(str::parse);
        let first = numbers.next()?.ok()?;
        Some(Self(first, numbers.next().and_then(Result::ok)))
    }
}

impl ServerVersion {
    /// From PostgreSQL's `server_version`, such as `16.4 (Debian 16.4-1)`.
    pub fn of_postgres(text: &str) -> Option<Self> {
        Some(Self::new(Product::Postgres, Major::parse(text)?))
    }

    /// From `VERSION()` on MySQL or MariaDB, such as `8.4.2` or `10.11.6-MariaDB-0+deb12u1`.
    pub fn of_mysql(text: &str) -> Option<Self> {
        let product = if text.contains("MariaDB") {
            Product::Mariadb
        } else {
            Product::Mysql
        };
        Some(Self::new(product, Major::parse(text)?))
    }

    fn new(product: Product, Major(first, second): Major) -> Self {
        // From PostgreSQL 10 on, the second number only counts fixes.
        let is_minor = product == Product::Postgres && first >= 10;
        Self {
            product,
            major: Major(first, if is_minor { None } else { second }),
        }
    }

    /// Whether it is what `server_version: wanted` asks for. MySQL 8.0 and 8.4 are both an `8`.
    pub fn is(self, wanted: Major) -> bool {
        match (self.major.1, wanted.1) {
            (Some(_), Some(_)) => self.major == wanted,
            _ => self.major.0 == wanted.0,
        }
    }

    /// Whether it may lack something that `other` has: it is older, or another product.
    pub fn may_lack_features_of(self, other: Self) -> bool {
        !self.is_same_product(other) || self.major < other.major
    }

    /// Whether both are PostgreSQL, both MySQL or both MariaDB.
    pub fn is_same_product(self, other: Self) -> bool {
        self.product == other.product
    }

    /// What `server_version` would say to ask for it.
    pub fn major(self) -> Major {
        self.major
    }
}

impl fmt::Display for Major {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(first, Some(second)) => write!(f, "{first}.{second}"),
            Self(first, None) => write!(f, "{first}"),
        }
    }
}

impl fmt::Display for ServerVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.product.name(), self.major)
    }
}

impl From<ServerVersion> for String {
    fn from(version: ServerVersion) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for ServerVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (name, numbers) = text.split_once(' ').unwrap_or_default();
        match (
            Product::ALL
                .into_iter()
                .find(|product| product.name() == name),
            Major::parse(numbers),
        ) {
            (Some(product), Some(major)) => Ok(Self::new(product, major)),
            _ => Err(format!(
                "`{text}` is no server's version, such as `PostgreSQL 16`"
            )),
        }
    }
}
