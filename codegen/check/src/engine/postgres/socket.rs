//! A blocking connection to a throw-away server, which asks for no password. A build script has no async driver.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use postgres_fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::{ErrorFields, Message};
use postgres_protocol::message::frontend;

use super::link::{Described, DescribedColumn, PostgresLink};
use crate::engine::server::{LinkError, ServerError};

/// How long one statement may take, a migration's among them.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Socket {
    stream: UnixStream,
    outgoing: BytesMut,
    incoming: BytesMut,
}

impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        Self::Lost(match error.kind() {
            io::ErrorKind::WouldBlock => format!("no answer in {} s", ANSWER_TIMEOUT.as_secs()),
            _ => error.to_string(),
        })
    }
}

impl Socket {
    pub fn connect(path: &Path, user: &str, database: &str) -> Result<Self, LinkError> {
        let stream = UnixStream::connect(path)?;
        stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        stream.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let mut socket = Self {
            stream,
            outgoing: BytesMut::new(),
            incoming: BytesMut::new(),
        };
        let options = [
            ("user", user),
            ("database", database),
            ("client_encoding", "UTF8"),
        ];
        frontend::startup_message(options, &mut socket.outgoing)?;
        socket.exchange("", |_| Ok(()))?;
        Ok(socket)
    }

    /// Sends what is waiting, and hands each reply to `take` until the server is ready again. `data` is for a `COPY`.
    fn exchange(
        &mut self,
        data: &str,
        mut take: impl FnMut(Message) -> io::Result<()>,
    ) -> Result<(), LinkError> {
        self.stream.write_all(&self.outgoing.split())?;
        let (mut refusal, started) = (None, Instant::now());
        loop {
            // The socket's own limit never ends a loop that keeps sending notices.
            if started.elapsed() > ANSWER_TIMEOUT {
                return Err(io::Error::from(io::ErrorKind::WouldBlock).into());
            }
            match self.receive() {
                Ok(Message::ReadyForQuery(_)) => break,
                Ok(Message::ErrorResponse(body)) => refusal = Some(server_error(body.fields())?),
                Ok(Message::CopyInResponse(_)) => {
                    frontend::CopyData::new(data.as_bytes())?.write(&mut self.outgoing);
                    frontend::copy_done(&mut self.outgoing);
                    self.stream.write_all(&self.outgoing.split())?;
                }
                Ok(message) => take(message)?,
                // A server that hangs up has often said why.
                Err(error) => return Err(refusal.map_or(error.into(), LinkError::Refused)),
            }
        }
        refusal.map_or(Ok(()), |refusal| Err(LinkError::Refused(refusal)))
    }

    fn receive(&mut self) -> io::Result<Message> {
        loop {
            if let Some(message) = Message::parse(&mut self.incoming)? {
                return Ok(message);
            }
            let mut chunk = [0; 8192];
            match self.stream.read(&mut chunk)? {
                0 => return Err(io::Error::other("the server closed the connection")),
                length => self.incoming.extend_from_slice(&chunk[..length]),
            }
        }
    }
}

fn server_error(mut fields: ErrorFields) -> io::Result<ServerError> {
    let mut error = ServerError::default();
    while let Some(field) = fields.next()? {
        let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
        match field.type_() {
            b'C' => error.code = value,
            b'M' => error.message = value,
            // The hint comes after the detail.
            b'D' | b'H' => error.advice = Some(value),
            b'P' => error.position = value.parse().ok(),
            _ => {}
        }
    }
    Ok(error)
}

impl PostgresLink for Socket {
    fn execute(&mut self, sql: &str) -> Result<(), LinkError> {
        self.copy_in(sql, "")
    }

    fn query(&mut self, sql: &str, arguments: &[&str]) -> Result<Vec<String>, LinkError> {
        let write = |argument: &&str, out: &mut BytesMut| {
            out.extend_from_slice(argument.as_bytes());
            Ok(IsNull::No)
        };
        frontend::parse("", sql, [], &mut self.outgoing)?;
        frontend::bind("", "", [], arguments, write, [], &mut self.outgoing)
            .map_err(|_| io::Error::other("an argument is too long"))?;
        frontend::execute("", 0, &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        let mut rows = Vec::new();
        self.exchange("", |message| {
            if let Message::DataRow(row) = message
                && let Some(Some(range)) = row.ranges().next()?
            {
                rows.push(String::from_utf8_lossy(&row.buffer()[range]).into_owned());
            }
            Ok(())
        })?;
        Ok(rows)
    }

    fn copy_in(&mut self, sql: &str, data: &str) -> Result<(), LinkError> {
        frontend::query(sql, &mut self.outgoing)?;
        self.exchange(data, |_| Ok(()))
    }

    fn describe(&mut self, sql: &str) -> Result<Option<Described>, LinkError> {
        frontend::parse("", sql, [], &mut self.outgoing)?;
        frontend::describe(b'S', "", &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        let mut described = Described::default();
        self.exchange("", |message| {
            match message {
                Message::ParameterDescription(body) => {
                    described.params = body.parameters().collect()?
                }
                Message::RowDescription(body) => {
                    let mut fields = body.fields();
                    while let Some(field) = fields.next()? {
                        let (name, origin) = (
                            field.name().to_owned(),
                            (field.table_oid(), field.column_id()),
                        );
                        described.columns.push(DescribedColumn {
                            name,
                            ty: field.type_oid(),
                            origin,
                        });
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(Some(described))
    }

    fn logged_tree(&mut self, sql: &str) -> Result<Option<String>, LinkError> {
        self.execute(
            "BEGIN; SET LOCAL debug_pretty_print = off; SET LOCAL client_min_messages = log; \
             SET LOCAL debug_print_parse = on",
        )?;
        frontend::parse("", sql, [], &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        let mut tree = None;
        let parsed = self.exchange("", |message| {
            if let Message::NoticeResponse(body) = message {
                let notice = server_error(body.fields())?;
                if notice.message == "parse tree:" {
                    tree = notice.advice;
                }
            }
            Ok(())
        });
        self.execute("ROLLBACK")?;
        parsed.map(|()| tree)
    }
}
