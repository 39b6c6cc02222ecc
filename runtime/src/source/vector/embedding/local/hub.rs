//! Downloads a model from the Hugging Face hub into the cache, once.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode, Url};
use tokio::io::AsyncWriteExt;

use crate::client::{self, MAX_REDIRECTS, Peer, Route};
use crate::{Error, ErrorKind, Result};

pub(super) const CONFIG: &str = "config.json";
pub(super) const VOCABULARY: &str = "vocab.txt";
/// What current versions of transformers save in place of the vocabulary.
pub(super) const PIPELINE: &str = "tokenizer.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const TOKENIZER: &str = "tokenizer_config.json";
pub(super) const SENTENCE: &str = "sentence_bert_config.json";
pub(super) const MODULES: &str = "modules.json";
pub(super) const POOLING: &str = "1_Pooling/config.json";

/// The folder with the copy of the hub's model `name`.
pub(super) async fn cached(name: &str) -> Result<PathBuf> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
    };
    if !name
        .split_once('/')
        .is_some_and(|(owner, model)| is_word(owner) && is_word(model))
    {
        return Err(Error::unavailable(
            "it is neither a folder nor a name on the hub, such as `sentence-transformers/all-MiniLM-L6-v2`",
        ));
    }
    let folder = cache()?.join("models").join(name);
    // Files are renamed into place and the weights come last, so with them the model is whole.
    if folder.join(WEIGHTS).exists() {
        return Ok(folder);
    }
    if variable("HF_HUB_OFFLINE")
        .is_some_and(|value| !["0", "false"].contains(&&*value.to_lowercase()))
    {
        return Err(Error::unavailable(format_args!(
            "it is not in {}, and HF_HUB_OFFLINE is set",
            folder.display()
        )));
    }
    tracing::info!("downloading the model `{name}` to {}", folder.display());
    let hub = Hub::new(name);
    for file in [
        CONFIG, VOCABULARY, PIPELINE, TOKENIZER, SENTENCE, MODULES, POOLING, WEIGHTS,
    ] {
        if file == PIPELINE && folder.join(VOCABULARY).exists() {
            continue;
        }
        let response = hub.get(file).await?;
        match response.status() {
            status if status.is_success() => hub.save(response, file, &folder.join(file)).await?,
            StatusCode::NOT_FOUND if ![CONFIG, PIPELINE, WEIGHTS].contains(&file) => {}
            _ => {
                let error = hub.peer.status_error(response).await;
                return Err(error.reworded(format_args!("asked for its {file}, {error}")));
            }
        }
    }
    Ok(folder)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn cache() -> Result<PathBuf> {
    let shared = || {
        variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))
    };
    let own = variable("TOOLWRIGHT_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(shared()?.join("toolwright")));
    own.ok_or_else(|| {
        Error::unavailable("there is no home folder to keep it in; set TOOLWRIGHT_CACHE")
    })
}

struct Hub<'a> {
    model: &'a str,
    token: Option<String>,
    /// How long the hub may be silent.
    idle_timeout: Duration,
    peer: Peer,
}

impl<'a> Hub<'a> {
    fn new(model: &'a str) -> Self {
        let (token, mut peer) = (variable("HF_TOKEN"), Peer::new("the model hub"));
        token.iter().for_each(|token| peer.secrets.add(token));
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        Self {
            model,
            token,
            idle_timeout: Duration::from_secs(seconds.unwrap_or(30)),
            peer,
        }
    }

    async fn patiently<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
        match tokio::time::timeout(self.idle_timeout, step).await {
            Ok(result) => result.map_err(|error| self.peer.transport_error(&error)),
            Err(_) => Err(self.peer.error(
                ErrorKind::Timeout,
                format_args!("sent nothing for {:?}", self.idle_timeout),
            )),
        }
    }

    /// Follows redirects to any origin, since the hub keeps large files elsewhere; the token goes to the hub alone.
    async fn get(&self, file: &str) -> Result<Response> {
        let endpoint =
            variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let url = format!(
            "{}/{}/resolve/main/{file}",
            endpoint.trim_end_matches('/'),
            self.model
        );
        let mut url = Url::parse(&url).map_err(|_| Error::failed("HF_ENDPOINT is not a URL"))?;
        let hub = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = client::routed(&Route::Direct)?.get(url.clone());
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == hub.origin()) {
                request = request.bearer_auth(token.trim());
            }
            let response = self.patiently(request.send()).await?;
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection());
            let next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
            match next.filter(|next| next.scheme() == "https" || hub.scheme() == "http") {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(self
            .peer
            .error(ErrorKind::Failed, "redirected the request too many times"))
    }

    async fn save(&self, mut response: Response, file: &str, path: &Path) -> Result<()> {
        let unwritable =
            |fault| Error::failed(format_args!("cannot write {}: {fault}", path.display()));
        std::fs::create_dir_all(path.parent().unwrap_or(path)).map_err(unwritable)?;
        // A name of its own, since another process may be downloading the same file.
        let partial = Partial(path.with_extension(format!("{:016x}.part", fastrand::u64(..))));
        let mut output = tokio::fs::File::create(&partial.0)
            .await
            .map_err(unwritable)?;
        let mut progress = (file == WEIGHTS && std::io::stderr().is_terminal()).then(|| Progress {
            model: self.model,
            total: response.content_length(),
            done: 0,
            drawn: None,
        });
        while let Some(chunk) = self.patiently(response.chunk()).await? {
            output.write_all(&chunk).await.map_err(unwritable)?;
            progress
                .iter_mut()
                .for_each(|progress| progress.advance(chunk.len()));
        }
        // Only the flush reports a failure of the last write.
        output
            .flush()
            .await
            .and(output.sync_all().await)
            .map_err(unwritable)?;
        drop(output);
        std::fs::rename(&partial.0, path).map_err(unwritable)
    }
}

/// A file being written, which is removed if the download fails or is dropped.
struct Partial(PathBuf);

impl Drop for Partial {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// A line on the terminal, erased when the download ends.
struct Progress<'a> {
    model: &'a str,
    total: Option<u64>,
    done: usize,
    drawn: Option<Instant>,
}

impl Progress<'_> {
    fn advance(&mut self, bytes: usize) {
        self.done += bytes;
        if self
            .drawn
            .is_none_or(|at| at.elapsed() > Duration::from_millis(100))
        {
            self.drawn = Some(Instant::now());
            let total = self
                .total
                .map_or_else(String::new, |total| format!(" of {}", total / 1_000_000));
            let _ = write!(
                std::io::stderr(),
                "\rDownloading {}: {}{total} MB",
                self.model,
                self.done / 1_000_000
            );
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        let _ = write!(std::io::stderr(), "\r\x1b[K");
    }
}
