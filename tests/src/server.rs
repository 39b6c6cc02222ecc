//! An HTTP/1.1 server on loopback that records requests, and answers or misbehaves as a closure says.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

/// A request as it arrived.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// The path and the query, not decoded.
    pub target: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// How many requests came before this one.
    pub number: usize,
    /// How many connections came before this one's.
    pub connection: usize,
    /// The name in the TLS handshake.
    pub server_name: Option<String>,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// The body as JSON, or `null`.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// What the server does about a request.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    delay: Duration,
    manner: Manner,
}

#[derive(Clone, Copy, Debug, Default)]
enum Manner {
    #[default]
    Whole,
    Drip(usize, Duration),
    CutAt(usize),
    Reset,
}

impl Reply {
    /// 200, with a body of this type.
    pub fn bytes(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..Self::empty(200)
        }
        .header("content-type", content_type)
    }

    pub fn json(body: Value) -> Self {
        Self::bytes("application/json", body.to_string())
    }

    pub fn text(body: impl Into<String>) -> Self {
        Self::bytes("text/plain; charset=utf-8", body.into())
    }

    pub fn empty(status: u16) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }

    /// A gzip stream of `mebibytes` of text: one flushed block again and again, and no end.
    pub fn gzip_bomb(mebibytes: usize) -> Self {
        const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
        let mut block = Vec::with_capacity(1 << 20);
        let mut deflate = flate2::Compress::new(flate2::Compression::fast(), false);
        deflate
            .compress_vec(
                &vec![b'0'; 1 << 20],
                &mut block,
                flate2::FlushCompress::Full,
            )
            .unwrap();
        Self::bytes(
            "text/plain",
            [&HEADER[..], &block.repeat(mebibytes)].concat(),
        )
        .header("content-encoding", "gzip")
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::empty(200).after(Duration::from_secs(3600))
    }

    /// Resets the connection once the request is read.
    pub fn reset() -> Self {
        Self {
            manner: Manner::Reset,
            ..Self::default()
        }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Waits before it answers.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sends the body in chunks of `bytes`, with a pause before each.
    pub fn drip(self, bytes: usize, pause: Duration) -> Self {
        Self {
            manner: Manner::Drip(bytes, pause),
            ..self
        }
    }

    /// Announces the whole body, and resets the connection after `bytes` of it.
    pub fn cut_at(self, bytes: usize) -> Self {
        Self {
            manner: Manner::CutAt(bytes),
            ..self
        }
    }
}

/// A running server. It has a thread of its own, so it serves sync tests and any runtime; it stops when dropped.
pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
    _stop: oneshot::Sender<()>,
}

struct State {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    tls: Option<TlsAcceptor>,
    requests: Mutex<Vec<Request>>,
    open: AtomicUsize,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(None, Box::new(answer))
    }

    pub fn start_tls(
        tls: TlsAcceptor,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::listen(Some(tls), Box::new(answer))
    }

    /// Gives these replies in order, and then the last one again and again.
    pub fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies: Vec<_> = replies.into_iter().collect();
        Self::start(move |request| replies[request.number.min(replies.len() - 1)].clone())
    }

    fn listen(
        tls: Option<TlsAcceptor>,
        answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    ) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let state = Arc::new(State {
            answer,
            tls,
            requests: Mutex::default(),
            open: AtomicUsize::new(0),
        });
        let (stop, stopped) = oneshot::channel();
        let server = Self {
            address: listener.local_addr().unwrap(),
            state: state.clone(),
            _stop: stop,
        };
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.spawn(async move {
                let listener = TcpListener::from_std(listener).unwrap();
                for connection in 0.. {
                    let Ok((stream, _)) = listener.accept().await else {
                        continue;
                    };
                    tokio::spawn(state.clone().connection(stream, connection));
                }
            });
            let _ = runtime.block_on(stopped);
        });
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:PORT`, with no slash at the end.
    pub fn url(&self) -> String {
        format!(
            "{}://{}",
            if self.state.tls.is_some() {
                "https"
            } else {
                "http"
            },
            self.address
        )
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    /// How many connections clients hold open.
    pub fn open_connections(&self) -> usize {
        self.state.open.load(Ordering::SeqCst)
    }
}

impl State {
    async fn connection(self: Arc<Self>, mut stream: TcpStream, connection: usize) {
        self.open.fetch_add(1, Ordering::SeqCst);
        let _ = stream.set_nodelay(true);
        let blank = Request {
            connection,
            ..Request::default()
        };
        let served = match &self.tls {
            None => self.serve(&mut stream, blank).await,
            Some(tls) => match tls.accept(&mut stream).await {
                Ok(secure) => {
                    let server_name = secure.get_ref().1.server_name().map(str::to_owned);
                    self.serve(
                        secure,
                        Request {
                            server_name,
                            ..blank
                        },
                    )
                    .await
                }
                Err(_) => Ok(()),
            },
        };
        if served.is_err() {
            let _ = stream.set_zero_linger();
        }
        self.open.fetch_sub(1, Ordering::SeqCst);
    }

    /// An error resets the connection.
    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        blank: Request,
    ) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        while let Some(mut request) = read(&mut stream, blank.clone()).await? {
            {
                let mut requests = self.requests.lock().unwrap();
                request.number = requests.len();
                requests.push(request.clone());
            }
            let reply = (self.answer)(&request);
            // Reading ends the wait when the client leaves.
            if !reply.delay.is_zero()
                && tokio::time::timeout(reply.delay, stream.read_u8())
                    .await
                    .is_ok()
            {
                break;
            }
            write(&mut stream, reply, request.method == "HEAD").await?;
        }
        Ok(())
    }
}

async fn read(
    stream: &mut (impl AsyncBufReadExt + Unpin),
    mut request: Request,
) -> io::Result<Option<Request>> {
    let mut lines = (&mut *stream).lines();
    let Some(first) = lines.next_line().await? else {
        return Ok(None);
    };
    let mut words = first.split(' ').map(str::to_owned);
    (request.method, request.target) = (
        words.next().unwrap_or_default(),
        words.next().unwrap_or_default(),
    );
    while let Some((name, value)) = lines.next_line().await?.unwrap_or_default().split_once(':') {
        request
            .headers
            .push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    request.body = vec![
        0;
        request
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    stream.read_exact(&mut request.body).await?;
    Ok(Some(request))
}

async fn write(
    stream: &mut (impl AsyncWrite + Unpin),
    reply: Reply,
    head_only: bool,
) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {} \r\n", reply.status);
    head.extend(
        reply
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n")),
    );
    let sized = |body| {
        [
            format!("{head}content-length: {}\r\n\r\n", reply.body.len()).as_bytes(),
            body,
        ]
        .concat()
    };
    match reply.manner {
        Manner::Whole => {
            stream
                .write_all(&sized(if head_only { &[] } else { &reply.body }))
                .await?
        }
        Manner::Drip(bytes, pause) => {
            stream
                .write_all(format!("{head}transfer-encoding: chunked\r\n\r\n").as_bytes())
                .await?;
            for chunk in reply.body.chunks(bytes).chain([&[][..]]) {
                stream.flush().await?;
                tokio::time::sleep(pause).await;
                stream
                    .write_all(
                        &[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat(),
                    )
                    .await?;
            }
        }
        Manner::CutAt(bytes) => {
            stream.write_all(&sized(&reply.body[..bytes])).await?;
            stream.flush().await?;
            // A reset discards what the client has not read yet.
            tokio::time::sleep(Duration::from_millis(50)).await;
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        Manner::Reset => return Err(io::ErrorKind::ConnectionReset.into()),
    }
    stream.flush().await
}
