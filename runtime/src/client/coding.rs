//! Undoes a reply's `Content-Encoding`.
//!
//! reqwest can too, but it silently drops all of a gzip body after its first member, and takes only one form of `deflate`.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderMap, HeaderValue};

/// The `Accept-Encoding` of a request whose reply is read whole.
pub(crate) const ENCODINGS: HeaderValue = HeaderValue::from_static("gzip,deflate");

/// Starting a member takes microseconds of the executor, however few bytes it has.
const MAX_MEMBERS: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) enum Coding {
    Gzip,
    Deflate,
}

impl Coding {
    /// How the body is compressed, if it is. The error is the header's text.
    pub(super) fn of(headers: &HeaderMap) -> Result<Option<Self>, String> {
        if !headers.contains_key(CONTENT_ENCODING) {
            return Ok(None);
        }
        let lines = headers.get_all(CONTENT_ENCODING).iter();
        let stated =
            lines.map(|line| String::from_utf8_lossy(line.as_bytes())).collect::<Vec<_>>().join(", ");
        let lower = stated.to_ascii_lowercase();
        // Some servers put a charset or `none` there, and mean no encoding.
        let is_packed =
            |name: &&str| matches!(*name, "br" | "compress" | "deflate" | "gzip" | "x-gzip" | "zstd");
        match *lower.split(',').map(str::trim).filter(is_packed).collect::<Vec<_>>() {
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
    pub(super) fn unpack(self, mut packed: &[u8], most: usize) -> io::Result<Vec<u8>> {
        let is_zlib = matches!(*packed, [a, b, ..] if a & 0x8f == 8 && u16::from_be_bytes([a, b]) % 31 == 0);
        let mut content = Vec::new();
        for _ in 0..MAX_MEMBERS {
            let decoder: Box<dyn Read + '_> = match self {
                Self::Gzip => Box::new(GzDecoder::new(&mut packed)),
                Self::Deflate if is_zlib => Box::new(ZlibDecoder::new(&mut packed)),
                // The standard asks for zlib's wrapper, which some servers leave out.
                Self::Deflate => Box::new(DeflateDecoder::new(&mut packed)),
            };
            decoder.take((most - content.len()) as u64).read_to_end(&mut content)?;
            if content.len() == most || packed.is_empty() {
                return Ok(content);
            }
            if let Self::Deflate = self {
                return Err(io::Error::other("it goes on after the end of the compressed data"));
            }
        }
        Err(io::Error::other(format!("it has over {MAX_MEMBERS} gzip members")))
    }
}
