//! Splits the input into lines of bounded length.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::PIPE_BYTES;
use super::streams::ProtocolInput;

/// How much is kept of the end of a line that is too long.
const END_BYTES: usize = 256;

pub(super) struct LineReader {
    input: BufReader<ProtocolInput>,
    line: Vec<u8>,
    limit: usize,
}

pub(super) enum InputLine<'a> {
    Whole(&'a [u8]),
    /// Only the two ends of such a line are kept, which is where clients put the id.
    TooLong {
        start: &'a [u8],
        end: Vec<u8>,
        limit: usize,
    },
}

impl LineReader {
    pub fn new(input: ProtocolInput, limit: usize) -> Self {
        Self {
            input: BufReader::with_capacity(PIPE_BYTES, input),
            line: Vec::new(),
            limit,
        }
    }

    /// The next line. The last one needs no line break. Dropping the future loses input.
    pub async fn next(&mut self) -> io::Result<Option<InputLine<'_>>> {
        self.line.clear();
        self.line.shrink_to(PIPE_BYTES);
        let mut bounded = (&mut self.input).take((self.limit as u64).saturating_add(1));
        if bounded.read_until(b'\n', &mut self.line).await? == 0 {
            return Ok(None);
        }
        if self.line.len() <= self.limit || self.line.ends_with(b"\n") {
            return Ok(Some(InputLine::Whole(self.line.trim_ascii())));
        }
        let end = self.skip_to_end_of_line().await?;
        Ok(Some(InputLine::TooLong {
            start: &self.line,
            end,
            limit: self.limit,
        }))
    }

    /// Reads the rest of the line, and gives its last bytes.
    async fn skip_to_end_of_line(&mut self) -> io::Result<Vec<u8>> {
        let mut end = self.line[self.line.len().saturating_sub(END_BYTES)..].to_vec();
        while !end.ends_with(b"\n") {
            let mut piece = (&mut self.input).take(PIPE_BYTES as u64);
            if piece.read_until(b'\n', &mut end).await? == 0 {
                break;
            }
            end.drain(..end.len().saturating_sub(END_BYTES));
        }
        Ok(end)
    }
}
