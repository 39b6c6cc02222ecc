//! What tools connect to. Every file that an entry names is already read into it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Template, is_default};

/// The sections of resources.yaml.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// SQL databases.
    #[serde(skip_serializing_if = "is_default")]
    pub datasources: BTreeMap<String, Datasource>,
    /// Vector stores.
    #[serde(skip_serializing_if = "is_default")]
    pub vectorstores: BTreeMap<String, VectorStore>,
    /// Chat and embedding models.
    #[serde(skip_serializing_if = "is_default")]
    pub models: BTreeMap<String, Model>,
    /// Remote MCP servers.
    #[serde(skip_serializing_if = "is_default")]
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// The named types of the APIs, as far as tools use them.
    #[serde(skip_serializing_if = "is_default")]
    pub definitions: crate::Definitions,
    /// The `instructions` of the tools files, for models.
    #[serde(skip_serializing_if = "is_default")]
    pub instructions: Vec<String>,
    /// The strictest `isolation` that one of the tools states, if that is more than `read_committed`.
    #[serde(skip_serializing_if = "is_default")]
    pub strictest_isolation: Option<crate::Isolation>,
}

impl Resources {
    /// The names of the models that chat.
    pub fn chat_models(&self) -> Vec<String> {
        let chats = self
            .models
            .iter()
            .filter(|(name, model)| model.chats(name, self.vectorstores.values()));
        chats.map(|(name, _)| name.clone()).collect()
    }
}

impl Model {
    /// Whether it is for chat, and not the one called `name` that makes the embeddings of one of `stores`.
    pub fn chats<'a>(&self, name: &str, mut stores: impl Iterator<Item = &'a VectorStore>) -> bool {
        self.provider != ModelProvider::Local
            && stores.all(|store| store.embedding.as_deref() != Some(name))
    }
}

/// A SQL database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Datasource {
    /// Without it, the application registers the datasource.
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<Template>,
    /// The database that the statements were checked for, if that is known before the URL is read.
    #[serde(skip_serializing_if = "is_default")]
    pub driver: Option<Driver>,
    /// The newest server that answered for one of its statements, if that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub checked_on: Option<crate::ServerVersion>,
    /// The schema and then the seed, applied when the URL turns out to be `sqlite::memory:`.
    #[serde(skip_serializing_if = "is_default")]
    pub setup: Vec<Script>,
    /// Whether the connection refuses writes.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The size of the pool.
    #[serde(skip_serializing_if = "is_default")]
    pub max_connections: Option<u32>,
    /// The server's settings that hold during each call, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Vec<(String, Setting)>,
    /// A fingerprint of the file that declares it, if it may be in memory. The tool sets of that file share the database.
    #[serde(skip_serializing_if = "is_default")]
    pub declared_in: Option<String>,
    /// What a relative SQLite path starts from; in a compiled program, the working directory.
    #[serde(skip)]
    pub base: Option<PathBuf>,
}

impl Datasource {
    /// Whether a setting comes from the context, which shows that row-level security is to keep callers apart.
    pub fn has_tenants(&self) -> bool {
        self.settings
            .iter()
            .any(|(_, setting)| matches!(setting, Setting::From(_)))
    }
}

/// The value of one of a datasource's `settings`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    /// The same for every call.
    Fixed(Template),
    /// From the call's context.
    From(crate::ContextField),
}

/// A kind of SQL database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    /// SQLite.
    Sqlite,
    /// PostgreSQL.
    #[serde(rename = "postgresql")]
    Postgres,
    /// MySQL or MariaDB.
    Mysql,
}

impl Driver {
    /// How many there are, for a table that has an entry for each.
    pub const COUNT: usize = Self::Mysql as usize + 1;

    /// The driver that a URL's scheme names. SQLAlchemy's `postgresql+psycopg` counts too.
    pub fn of_url(url: &str) -> Option<Self> {
        let scheme = url.trim_start().split_once(':')?.0.split('+').next()?;
        match scheme.to_ascii_lowercase().as_str() {
            "sqlite" | "sqlite3" => Some(Self::Sqlite),
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::Mysql),
            _ => None,
        }
    }

    /// The runtime's feature for it.
    pub fn feature(self) -> &'static str {
        match self {
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
        }
    }
}

impl std::fmt::Display for Driver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Sqlite => "SQLite",
            Self::Postgres => "PostgreSQL",
            Self::Mysql => "MySQL",
        })
    }
}

/// SQL statements to run in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// The file as the YAML names it, for messages.
    pub name: String,
    /// The statements.
    pub sql: String,
}

/// A vector store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VectorStore {
    /// What keeps the vectors.
    pub provider: StoreProvider,
    /// The collection or table; without it, the store's own name.
    #[serde(skip_serializing_if = "is_default")]
    pub collection: Option<String>,
    /// The server.
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<Template>,
    /// For pgvector, in place of `url`: a key of [`Resources::datasources`].
    #[serde(skip_serializing_if = "is_default")]
    pub datasource: Option<String>,
    /// A key of [`Resources::models`].
    #[serde(skip_serializing_if = "is_default")]
    pub embedding: Option<String>,
    /// What a memory store starts with.
    #[serde(skip_serializing_if = "is_default")]
    pub documents: Vec<StoredDocument>,
    /// Settings of the provider's own.
    #[serde(skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, Template>,
}

/// What keeps a store's vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreProvider {
    /// The process.
    #[default]
    Memory,
    /// PostgreSQL with pgvector.
    Pgvector,
    /// A Chroma server.
    Chroma,
}

/// A line of a `documents` file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredDocument {
    /// Unique in its file.
    pub id: String,
    /// What is embedded.
    pub text: String,
    /// What filters see.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Map<String, Value>,
}

/// A chat or embedding model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// Where it runs.
    pub provider: ModelProvider,
    /// Its name there.
    pub model: Template,
    /// The server's URL, up to and including `/v1`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base_url: Option<Template>,
    /// The bearer token.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_key: Option<Template>,
    /// Further members of each request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Map<String, Value>,
    /// What a local model's folder starts from; in a compiled program, the working directory.
    #[serde(skip)]
    pub base: Option<PathBuf>,
}

/// Where a model runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelProvider {
    /// Any OpenAI-compatible server.
    Openai,
    /// OpenAI's Responses API.
    OpenaiResponses,
    /// Anthropic's Messages API.
    Anthropic,
    /// Google's Gemini API.
    Gemini,
    /// In the process; embeddings only.
    Local,
}

/// A remote MCP server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpServer {
    /// Reached over streamable HTTP.
    Http {
        /// The endpoint.
        url: Template,
        /// Sent with each request.
        headers: Vec<(String, Template)>,
    },
    /// A program that serves on stdio.
    Command {
        /// The program.
        command: Template,
        /// Its arguments.
        args: Vec<Template>,
        /// Added to its environment.
        env: Vec<(String, Template)>,
        /// Where it starts; in a compiled program, the working directory.
        #[serde(skip)]
        base: Option<PathBuf>,
    },
}
