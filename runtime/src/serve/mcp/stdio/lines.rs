//! Splits the input into lines of bounded length.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::BATCH_BYTES;
use super::streams::Input;

pub(super) struct Lines {
    input: BufReader<Input>,
    line: Vec<u8>,
    limit: usize,
}

pub(super) enum Line<'a> {
    Whole(&'a [u8]),
    /// Only the two ends of such a line are kept, which is where clients put the id.
    TooLong {
        start: &'a [u8],
        end: Vec<u8>,
        limit: usize,
    },
}

impl Lines {
    pub(super) fn new(input: Input, limit: usize) -> Self {
        Self {
            input: BufReader::with_capacity(BATCH_BYTES, input),
            line: Vec::new(),
            limit,
        }
    }

    /// The next line, also a last one with no line break. Dropping the future loses input.
    pub(super) async fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        const END_BYTES: usize = 256;
        let Self { input, line, limit } = self;
        line.clear();
        line.shrink_to(BATCH_BYTES);
        if input
            .take((*limit as u64).saturating_add(1))
            .read_until(b'\n', line)
            .await?
            == 0
        {
            return Ok(None);
        }
        if line.len() <= *limit || line.ends_with(b"\n") {
            return Ok(Some(Line::Whole(line.trim_ascii())));
        }
        let mut end = line[line.len().saturating_sub(END_BYTES)..].to_vec();
        while !end.ends_with(b"\n")
            && input
                .take(BATCH_BYTES as u64)
                .read_until(b'\n', &mut end)
                .await?
                > 0
        {
            end.drain(..end.len().saturating_sub(END_BYTES));
        }
        Ok(Some(Line::TooLong {
            start: line,
            end,
            limit: *limit,
        }))
    }
}
