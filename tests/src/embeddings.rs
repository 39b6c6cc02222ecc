//! An OpenAI-compatible embeddings server whose vectors count words, so that texts are near when they share some.

use serde_json::json;

use crate::server::{Reply, Server};

/// Starts a server that gives vectors of this many dimensions. It lists them last first, as the protocol allows.
pub fn word_counter(dimensions: usize) -> Server {
    Server::start(move |request| {
        if request.path() != "/v1/embeddings" {
            return Reply::empty(404);
        }
        let texts: Vec<String> = serde_json::from_value(request.json()["input"].take()).unwrap();
        let data = texts.iter().enumerate().rev().map(|(index, text)| {
            let mut vector = vec![0; dimensions];
            for word in text
                .to_lowercase()
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
            {
                vector[word
                    .bytes()
                    .fold(7, |hash, byte| (hash * 31 + usize::from(byte)) % 1_000_003)
                    % dimensions] += 1;
            }
            json!({"object": "embedding", "index": index, "embedding": vector})
        });
        Reply::json(json!({"object": "list", "data": data.collect::<Vec<_>>()}))
    })
}
