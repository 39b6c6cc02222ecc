//! Cuts standard input into messages.
//!
//! lsp-server's own reader ends at the first malformed message, and allocates whatever length a header claims.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::Sender;

use lsp_server::Message;

/// The largest message. It has room for the largest document of an API, as a JSON string.
const MESSAGE_BYTES: u64 = 128 << 20;
/// How much of a line is held while a header is looked for.
const LINE_BYTES: u64 = 64 << 10;
const LENGTH_HEADER: &str = "content-length:";

/// A message, or why some bytes were none. The reason quotes nothing, since a file's text may hold a secret.
pub type Incoming = Result<Message, &'static str>;

/// Passes on each message up to `exit` or the end of `input`. Gives whether `shutdown` was among them.
pub fn read_all(input: &mut impl BufRead, server: &Sender<Incoming>) -> io::Result<bool> {
    let mut was_shut_down = false;
    while let Some(length) = next_length(input)? {
        let incoming = read_body(input, length)?;
        match &incoming {
            Ok(Message::Notification(notification)) if notification.method == "exit" => break,
            Ok(Message::Request(request)) if request.method == "shutdown" => was_shut_down = true,
            _ => {}
        }
        if server.send(incoming).is_err() {
            break;
        }
    }
    Ok(was_shut_down)
}

/// Reads up to the end of the next headers that have a length. All before those is skipped, so a stream that has lost
/// its place finds it again. JSON holds no raw line end inside a string, so a file's text cannot pass for a header.
fn next_length(input: &mut impl BufRead) -> io::Result<Option<u64>> {
    let (mut length, mut line) = (None, Vec::new());
    while input.take(LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            // The end of an overlong line may be the start of a header.
            line.drain(..line.len().saturating_sub(100));
            continue;
        }
        let text = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, value)) = text.rsplit_once(LENGTH_HEADER) {
            length = value.trim().parse().ok();
        } else if text.trim().is_empty() && length.is_some() {
            return Ok(length);
        }
        line.clear();
    }
    Ok(None)
}

fn read_body(input: &mut impl BufRead, length: u64) -> io::Result<Incoming> {
    // The length may be a lie, so the body is left for `next_length` to skip.
    if length > MESSAGE_BYTES {
        return Ok(Err("a message is larger than the limit of 128 MiB"));
    }
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    Ok(serde_json::from_slice(&body).map_err(|_| "a message is not JSON-RPC"))
}
