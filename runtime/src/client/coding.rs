//! Undoes a reply's `Content-Encoding`.
//!
//! reqwest can too, but it silently drops all of a gzip body after its first member.

use std::io::{self, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderMap, HeaderValue};

/// The `Accept-Encoding` of a request whose reply is read whole. Servers disagree on what `deflate` means.
pub(crate) const ENCODINGS: HeaderValue = HeaderValue::from_static("gzip");

#[derive(Clone, Copy)]
pub(super) enum Coding {
    Gzip,
    /// For a tool that asks for it in a header of its own.
    Deflate,
}

impl Coding {
    /// How the body is compressed, if it is. The error is the header's text.
    pub(super) fn of(headers: &HeaderMap) -> Result<Option<Self>, String> {
        if !headers.contains_key(CONTENT_ENCODING) {
            return Ok(None);
        }
        let lines = headers.get_all(CONTENT_ENCODING).iter();
        let stated = lines
            .map(|line| String::from_utf8_lossy(line.as_bytes()))
            .collect::<Vec<_>>()
            .join(", ");
        let lower = stated.to_ascii_lowercase();
        // Some servers put a charset or `none` there, and mean no encoding.
        let is_packed = |name: &&str| {
            matches!(
                *name,
                "br" | "compress" | "deflate" | "gzip" | "x-gzip" | "zstd"
            )
        };
        match *lower
            .split(',')
            .map(str::trim)
            .filter(is_packed)
            .collect::<Vec<_>>()
        {
            [] => Ok(None),
            ["gzip" | "x-gzip"] => Ok(Some(Self::Gzip)),
            ["deflate"] => Ok(Some(Self::Deflate)),
            _ => Err(stated),
        }
    }

    /// The most bytes that `bytes` can take up once compressed.
    pub(super) fn worst_size(bytes: usize) -> usize {
        bytes.saturating_add(bytes / 8).saturating_add(4 << 10)
    }

    /// The content of `packed`, or its first `most` bytes.
    pub(super) fn unpack(self, packed: &[u8], most: usize) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        match self {
            Self::Gzip => MultiGzDecoder::new(packed)
                .take(most as u64)
                .read_to_end(&mut content)?,
            Self::Deflate => ZlibDecoder::new(packed)
                .take(most as u64)
                .read_to_end(&mut content)?,
        };
        Ok(content)
    }
}
