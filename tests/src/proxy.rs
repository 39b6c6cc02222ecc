//! A link to a database server that stalls, as one across a network can.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// A running proxy on loopback. It stops when dropped.
pub struct Proxy {
    /// The database's URL through it, without TLS.
    pub url: String,
    has_stalled: Arc<AtomicBool>,
    sent: Arc<Mutex<Vec<u8>>>,
    round_trips: Arc<AtomicUsize>,
    _task: JoinSet<()>,
}

impl Proxy {
    /// Once a client has sent `words`, which the server still gets, that client hears nothing more: not even of an end.
    pub async fn silent_after(url: &str, words: &'static [u8]) -> Self {
        let mut url = reqwest::Url::parse(url).unwrap();
        let (port, listener) = (
            url.port().unwrap(),
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
        );
        url.set_port(Some(listener.local_addr().unwrap().port()))
            .unwrap();
        url.set_query(Some(if url.scheme() == "mysql" {
            "ssl-mode=disabled"
        } else {
            "sslmode=disable"
        }));
        let (has_stalled, mut task) = (Arc::new(AtomicBool::new(false)), JoinSet::new());
        let sent = Arc::new(Mutex::new(Vec::new()));
        let round_trips = Arc::new(AtomicUsize::new(0));
        let (flag, record, count) = (has_stalled.clone(), sent.clone(), round_trips.clone());
        task.spawn(async move {
            let mut links = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                links.spawn(link(
                    client,
                    port,
                    words,
                    flag.clone(),
                    record.clone(),
                    count.clone(),
                ));
            }
        });
        Self {
            url: url.into(),
            has_stalled,
            sent,
            round_trips,
            _task: task,
        }
    }

    /// One that only records.
    pub async fn recording(url: &str) -> Self {
        Self::silent_after(url, b"words that no client sends").await
    }

    /// What clients have sent since this was last called.
    pub fn take_sent(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.sent.lock().unwrap())).into_owned()
    }

    /// How often a client has sent something and then been answered, since this was last called.
    pub fn take_round_trips(&self) -> usize {
        self.round_trips.swap(0, SeqCst)
    }

    /// Whether a client has sent the words.
    pub fn has_stalled(&self) -> bool {
        self.has_stalled.load(SeqCst)
    }
}

async fn link(
    mut client: TcpStream,
    port: u16,
    words: &[u8],
    has_stalled: Arc<AtomicBool>,
    sent: Arc<Mutex<Vec<u8>>>,
    round_trips: Arc<AtomicUsize>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut asked, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut is_silent, mut awaits_answer) = (false, false);
    loop {
        tokio::select! {
            read = client.read(&mut asked) => {
                let asked = &asked[..read?];
                if asked.is_empty() {
                    return Ok(());
                }
                sent.lock().unwrap().extend(asked);
                awaits_answer = true;
                server.write_all(asked).await?;
                is_silent |= asked.windows(words.len()).any(|window| window == words);
                has_stalled.fetch_or(is_silent, SeqCst);
            }
            read = server.read(&mut answered), if !is_silent => match read? {
                0 => return Ok(()),
                length => {
                    round_trips.fetch_add(std::mem::take(&mut awaits_answer).into(), SeqCst);
                    client.write_all(&answered[..length]).await?;
                }
            },
        }
    }
}
