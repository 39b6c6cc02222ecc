//! `toolwright vectors`: keeps a store in step with files.
//!
//! The store itself remembers what it has: each piece has a label with its file and a digest. So the command keeps no
//! state of its own, and a run that was interrupted is finished by the next.

mod files;
mod pieces;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use toolwright::__private::{Label, stored_labels, toolkit_of};
use toolwright::Registry;
use toolwright::vector::{Document, VectorStore};
use toolwright_check::Input;

use self::files::Project;
use self::pieces::{Piece, Splitter};
use crate::failure::{Failure, Outcome};
use crate::json_option;
use crate::output::{self, ReportFormat, counted};
use crate::signals::until_signal;
use crate::sources::Sources;

/// How many pieces are embedded and stored at a time.
const BATCH: usize = 64;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Split files, embed the pieces that have changed, and drop those that are gone
    Add {
        #[command(flatten)]
        target: Target,

        /// The most characters in a piece
        #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
        chunk_size: u32,
    },

    /// Remove the pieces that `add` has made of these files, whether or not they still exist
    Remove {
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// An entry of `vectorstores` in the resources file
    store: String,

    /// A Markdown, text or JSON Lines file, or a folder of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The context for a datasource's `settings`, as a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON")]
    globals: Option<String>,

    #[command(flatten)]
    sources: Sources,
}

/// A store, and what the command has put in it.
struct Store {
    handle: Arc<dyn VectorStore>,
    /// The label of each piece, by its id.
    stored: HashMap<String, Label>,
    project: Project,
    /// The name of the embedding model. Another one makes every piece a changed one.
    model: String,
}

impl Command {
    pub async fn run(self, registry: &Registry) -> Outcome {
        until_signal(async {
            match &self {
                Self::Add { target, chunk_size } => {
                    target
                        .open(registry)
                        .await?
                        .add(&target.paths, *chunk_size as usize)
                        .await
                }
                Self::Remove { target } => target.open(registry).await?.remove(&target.paths).await,
            }
        })
        .await
    }
}

impl Target {
    async fn open(&self, registry: &Registry) -> Outcome<Store> {
        let cx = json_option::context(self.globals.as_deref(), registry)?;
        // No tool is called, so a mistake in one does not matter here.
        let input = Input {
            resources: self.sources.input().resources_path(),
            ..Input::default()
        };
        let Some(resources) = &input.resources else {
            return Err(Failure::fault(
                "there is no resources.yaml here; name one with --resources",
            ));
        };
        let bundle = match toolwright_check::check(&input).into_bundle() {
            Ok(bundle) => bundle,
            Err(report) => {
                return output::report(&report, ReportFormat::Human).and(Err(Failure::Reported));
            }
        };
        let declared = bundle.resources.vectorstores.get(&self.store);
        let model =
            declared.and_then(|store| bundle.resources.models.get(store.embedding.as_ref()?));
        let model = model.and_then(|model| model.model.resolve().ok());
        registry.try_register(toolkit_of(bundle))?;

        let labels = stored_labels(&self.store, Label::KEY, &cx)
            .await?
            .into_iter();
        Ok(Store {
            handle: registry.vectorstore_for(&self.store, &cx)?,
            stored: labels
                .filter_map(|(id, label)| Some((id, Label::read(&label)?)))
                .collect(),
            project: Project::of(resources)?,
            model: model.unwrap_or_default(),
        })
    }
}

impl Store {
    async fn add(&self, paths: &[PathBuf], chunk_size: usize) -> Outcome {
        // Every file is read before anything is changed.
        let splitter = Splitter::new(chunk_size, &self.model);
        let files = self.project.files_in(paths)?;
        let mut pieces = Vec::new();
        for file in &files {
            pieces.extend(splitter.split(file)?);
        }
        let (read, folders): (HashSet<_>, _) = (
            files.iter().map(|file| &*file.name).collect(),
            self.project.names_of(paths)?,
        );
        // A file that is still there but was not read, such as a hidden one that was added by name, keeps its pieces.
        let is_replaced = |file: &str| {
            read.contains(file) || (files::is_under(file, &folders) && !self.project.has(file))
        };
        self.require_own_ids(&pieces, is_replaced)?;
        self.require_one_model(&splitter.model, is_replaced)?;

        let ids: HashSet<_> = pieces.iter().map(|piece| &piece.document.id).collect();
        let gone = self.ids_where(|id, label| is_replaced(&label.file) && !ids.contains(id));
        let (total, dropped) = (pieces.len(), gone.len());
        pieces.retain(|piece| self.stored.get(&piece.document.id) != Some(&piece.label));
        let embedded = pieces.len();
        // In this order, a search in between finds too much and never too little.
        self.embed(pieces.into_iter().map(|piece| piece.document).collect())
            .await?;
        self.handle.remove(gone).await?;
        output::note(format_args!(
            "ok: {} in {}; {embedded} embedded, {} unchanged, {dropped} removed",
            counted(total, "piece"),
            counted(files.len(), "file"),
            total - embedded
        ));
        Ok(())
    }

    /// Fails if a piece would take the place of another file's, as when two JSON Lines files have the same `id`.
    fn require_own_ids(&self, pieces: &[Piece], is_replaced: impl Fn(&str) -> bool) -> Outcome {
        let mut owners: HashMap<&str, &str> = HashMap::new();
        for (id, label) in &self.stored {
            if !is_replaced(&label.file) {
                owners.insert(id, &label.file);
            }
        }
        for Piece { document, label } in pieces {
            if let Some(other) = owners.insert(&document.id, &label.file) {
                return Err(Failure::fault(format_args!(
                    "`{}` has the id `{}`, which a piece of `{other}` has too; nothing was changed\n\
                     help: give each document an id of its own, or first run `vectors remove` on the other file",
                    label.file, document.id
                )));
            }
        }
        Ok(())
    }

    /// Fails if pieces would stay that another model has embedded. A search would rank them by chance.
    fn require_one_model(&self, model: &str, is_replaced: impl Fn(&str) -> bool) -> Outcome {
        let mut labels = self.stored.values();
        match labels.find(|label| label.model != model && !is_replaced(&label.file)) {
            Some(Label { file, .. }) => Err(Failure::fault(format_args!(
                "the store has pieces of `{file}` that another model has embedded; nothing was changed\n\
                 help: name all of the store's files in one `vectors add`, or first run `vectors remove` on the others"
            ))),
            None => Ok(()),
        }
    }

    async fn embed(&self, documents: Vec<Document>) -> Outcome {
        // It shows only on a terminal.
        let bar = ProgressBar::new(documents.len() as u64).with_style(
            ProgressStyle::with_template("embedding {wide_bar} {pos}/{len} {eta}")
                .expect("the template is valid"),
        );
        for batch in documents.chunks(BATCH) {
            bar.tick();
            self.handle.add(batch.to_vec()).await?;
            bar.inc(batch.len() as u64);
        }
        Ok(())
    }

    async fn remove(&self, paths: &[PathBuf]) -> Outcome {
        let names = self.project.names_of(paths)?;
        for (path, name) in paths.iter().zip(&names) {
            let mut files = self.stored.values().map(|label| &label.file);
            if !files.any(|file| files::is_under(file, std::slice::from_ref(name))) {
                tracing::warn!("the store has no piece of `{}`", path.display());
            }
        }
        let ids = self.ids_where(|_, label| files::is_under(&label.file, &names));
        let removed = counted(ids.len(), "piece");
        self.handle.remove(ids).await?;
        output::note(format_args!("ok: {removed} removed"));
        Ok(())
    }

    fn ids_where(&self, is_wanted: impl Fn(&String, &Label) -> bool) -> Vec<String> {
        let wanted = self
            .stored
            .iter()
            .filter(|(id, label)| is_wanted(id, label));
        wanted.map(|(id, _)| id.clone()).collect()
    }
}
