//! Finds the tools and resources files, and loads them into the registry.

use std::path::PathBuf;

use toolwright::Registry;
use toolwright_check::Input;

use crate::failure::{Failure, Outcome};
use crate::output::{self, ReportFormat};

const SQLITE_HEAP_BYTES: i64 = 512 << 20;

/// The options that name the two files.
#[derive(Clone, Default, clap::Args)]
pub struct Sources {
    /// A tools file or a folder of them; may be repeated [default: $TOOLWRIGHT_TOOLS, $PLAITA_TOOLS, tools.yaml]
    #[arg(long, value_name = "FILE")]
    tools: Vec<PathBuf>,

    /// The resources file [default: $TOOLWRIGHT_RESOURCES, $PLAITA_RESOURCES, resources.yaml beside the tools]
    #[arg(long, value_name = "FILE")]
    resources: Option<PathBuf>,
}

/// The files of a command whose argument is the tools file.
#[derive(clap::Args)]
pub struct FileSources {
    /// A tools file or a folder of them, as --tools takes
    file: Vec<PathBuf>,

    #[command(flatten)]
    sources: Sources,
}

impl FileSources {
    /// The argument and the options together.
    pub fn merged(&self) -> Sources {
        Sources {
            tools: [&*self.file, &*self.sources.tools].concat(),
            ..self.sources.clone()
        }
    }
}

impl Sources {
    /// What to check.
    pub fn input(&self) -> Input {
        let tools = self.named_tools().unwrap_or_else(|| vec![default_tools()]);
        let resources = self.resources.clone().or_else(|| variable("RESOURCES"));
        Input {
            tools,
            resources,
            starts_servers: true,
            ..Input::default()
        }
    }

    /// What to load beside the tools that `registry` has. The default file is left out where the application
    /// has brought its own tools, which it would replace, and where it does not exist and is not `needed`.
    pub fn input_beside(&self, registry: &Registry, needed: bool) -> Input {
        let mut input = self.input();
        let has_own = !registry.list().is_empty();
        if self.named_tools().is_none() && (has_own || !(needed || default_tools().exists())) {
            if !has_own {
                input.resources = input.resources_path();
            }
            input.tools.clear();
        }
        input
    }

    /// Checks the files and registers their tools. The diagnostics are shown if one is an error.
    pub fn load(&self, registry: &Registry) -> Outcome {
        load(&self.input_beside(registry, true), registry)
    }

    fn named_tools(&self) -> Option<Vec<PathBuf>> {
        Some(self.tools.clone())
            .filter(|tools| !tools.is_empty())
            .or_else(|| Some(vec![variable("TOOLS")?]))
    }
}

/// Checks `input` and registers its tools and resources.
pub fn load(input: &Input, registry: &Registry) -> Outcome {
    let bundle = match toolwright_check::check(input).into_bundle() {
        Ok(bundle) => bundle,
        Err(report) => {
            return output::report(&report, ReportFormat::Human).and(Err(Failure::Reported));
        }
    };
    registry.try_register(toolwright::__private::toolkit_of(bundle))?;
    Ok(())
}

/// Readies the process for the registry's tools to be offered, and fails if one of them is known to be unsafe.
pub async fn vet(registry: &Registry) -> Outcome {
    limit_sqlite_heap(registry);
    Ok(toolwright::__private::vet(registry).await?)
}

/// Keeps a model's statement from taking all memory. The limit is the whole process's, so the library never sets it.
pub fn limit_sqlite_heap(registry: &Registry) {
    if !registry
        .list()
        .iter()
        .any(toolwright::__private::runs_models_sql)
    {
        return;
    }
    // SAFETY: it takes a number and SQLite's own lock. A negative one only asks for the limit.
    unsafe {
        if rusqlite::ffi::sqlite3_hard_heap_limit64(-1) == 0 {
            rusqlite::ffi::sqlite3_hard_heap_limit64(SQLITE_HEAP_BYTES);
        }
    }
}

fn default_tools() -> PathBuf {
    let candidates = ["tools.yaml", "tools.yml", "tools.json"].map(PathBuf::from);
    candidates
        .iter()
        .find(|path| path.exists())
        .unwrap_or(&candidates[0])
        .clone()
}

/// `TOOLWRIGHT_{name}`, else `PLAITA_{name}`. An empty variable counts as unset.
fn variable(name: &str) -> Option<PathBuf> {
    let value =
        |prefix| std::env::var_os(format!("{prefix}_{name}")).filter(|value| !value.is_empty());
    ["TOOLWRIGHT", "PLAITA"]
        .into_iter()
        .find_map(value)
        .map(PathBuf::from)
}
