//! The network between the manager and one worker.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

/// One way of a [`Link`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum Direction {
    /// The manager's requests
    ToWorker,
    /// The worker's answers, and what its watches report
    ToManager,
}

/// What is wrong with a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Harm {
    /// By [`Direction`].
    is_cut: [bool; 2],
    delay: Duration,
}

/// A TCP relay that can fail as networks do.
#[derive(Debug)]
pub struct Link {
    address: SocketAddr,
    harm: watch::Sender<Harm>,
    resets: watch::Sender<()>,
    _relay: AbortOnDropHandle<()>,
}

impl Link {
    /// Listens on a free loopback port, and relays to `target`.
    pub async fn to(target: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (harm, resets) = (watch::Sender::new(Harm::default()), watch::Sender::new(()));
        let address = listener.local_addr()?;
        let relay = tokio::spawn(serve(listener, target, Valve { harm: harm.subscribe(), resets: resets.subscribe() }));
        Ok(Self { address, harm, resets, _relay: AbortOnDropHandle::new(relay) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Nothing passes any more, and neither end is told.
    pub fn cut(&self) {
        self.harm.send_modify(|harm| harm.is_cut = [true; 2]);
    }

    /// Nothing passes in this direction any more. The other stays as it is.
    pub fn cut_one_way(&self, direction: Direction) {
        self.harm.send_modify(|harm| harm.is_cut[direction as usize] = true);
    }

    /// Each byte takes this long in each direction, also one that is under way. Order and throughput stay.
    pub fn delay(&self, delay: Duration) {
        self.harm.send_modify(|harm| harm.delay = delay);
    }

    /// Ends cuts and the delay, and tells whether there were any. What was sent during a cut arrives late, as it does
    /// when TCP sends it again.
    pub fn heal(&self) -> bool {
        self.harm.send_replace(Harm::default()) != Harm::default()
    }

    /// Closes every open connection, as a load balancer's restart does. Bytes held by a cut are lost.
    pub fn reset(&self) {
        self.resets.send_replace(());
    }
}

async fn serve(listener: TcpListener, target: SocketAddr, mut valve: Valve) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Ok(()) = valve.resets.changed() => connections.abort_all(),
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => if let Ok((near, _)) = accepted {
                connections.spawn(relay(near, target, valve.clone()));
            },
        }
    }
}

#[derive(Clone)]
struct Valve {
    harm: watch::Receiver<Harm>,
    resets: watch::Receiver<()>,
}

impl Valve {
    /// A heal that follows a reset may wake a connection before it is aborted, and must let none of its bytes through.
    async fn open(&mut self, direction: Direction) -> Result<()> {
        self.harm.wait_for(|harm| !harm.is_cut[direction as usize]).await?;
        ensure!(!self.resets.has_changed()?, "the link was reset");
        Ok(())
    }

    /// Waits out the delay, which may change meanwhile.
    async fn travel(&mut self, sent: Instant) -> Result<()> {
        loop {
            let left = self.harm.borrow_and_update().delay.saturating_sub(sent.elapsed());
            if left.is_zero() {
                return Ok(());
            }
            if let Ok(changed) = tokio::time::timeout(left, self.harm.changed()).await {
                changed?;
            }
        }
    }
}

async fn relay(mut near: TcpStream, target: SocketAddr, mut valve: Valve) -> Result<()> {
    valve.open(Direction::ToWorker).await?;
    let mut far = TcpStream::connect(target).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let requests = pump(from_near, to_far, Direction::ToWorker, valve.clone());
    tokio::try_join!(requests, pump(from_far, to_near, Direction::ToManager, valve))?;
    Ok(())
}

/// Reading runs ahead of writing, so that a delay is paid once and not for each chunk.
async fn pump(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, direction: Direction, mut exit: Valve) -> Result<()> {
    let (sender, mut under_way) = mpsc::unbounded_channel();
    let mut entry = exit.clone();
    let read = async move {
        let mut buffer = vec![0; 32 * 1024];
        loop {
            let chunk = from.read(&mut buffer).await.map(|length| buffer[..length].to_vec());
            let is_last = !chunk.as_ref().is_ok_and(|bytes| !bytes.is_empty());
            entry.open(direction).await?;
            if sender.send((Instant::now(), chunk)).is_err() || is_last {
                return anyhow::Ok(());
            }
        }
    };
    let write = async {
        while let Some((sent, chunk)) = under_way.recv().await {
            exit.travel(sent).await?;
            // A cut also hides that the other end has closed or failed.
            exit.open(direction).await?;
            to.write_all(&chunk?).await?;
        }
        Ok(to.shutdown().await?)
    };
    tokio::try_join!(read, write).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn connected() -> (Link, TcpStream, TcpStream) {
        let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let link = Link::to(server.local_addr().unwrap()).await.unwrap();
        let near = TcpStream::connect(link.address()).await.unwrap();
        (link, near, server.accept().await.unwrap().0)
    }

    #[tokio::test]
    async fn a_cut_holds_back_bytes_and_the_close_until_it_heals() {
        let (link, mut near, mut far) = connected().await;
        link.cut();
        near.write_all(b"late").await.unwrap();
        drop(near);
        assert!(tokio::time::timeout(Duration::from_millis(200), far.read_u8()).await.is_err());

        link.heal();
        let mut received = String::new();
        far.read_to_string(&mut received).await.unwrap();
        assert_eq!(received, "late");
    }

    #[tokio::test]
    async fn a_one_way_cut_lets_the_other_way_pass() {
        for direction in [Direction::ToWorker, Direction::ToManager] {
            let (link, near, far) = connected().await;
            link.cut_one_way(direction);
            let (mut mute, mut deaf) = if direction == Direction::ToWorker { (near, far) } else { (far, near) };
            mute.write_u8(1).await.unwrap();
            deaf.write_u8(2).await.unwrap();
            assert_eq!(mute.read_u8().await.unwrap(), 2);
            assert!(tokio::time::timeout(Duration::from_millis(200), deaf.read_u8()).await.is_err());
            assert!(link.heal() && !link.heal());
            assert_eq!(deaf.read_u8().await.unwrap(), 1);
        }
    }

    #[tokio::test]
    async fn a_delay_keeps_the_order_and_is_paid_each_way() {
        let (link, mut near, mut far) = connected().await;
        let (delay, started) = (Duration::from_millis(100), Instant::now());
        link.delay(delay);
        for byte in 0..=255 {
            near.write_u8(byte).await.unwrap();
            tokio::task::yield_now().await;
        }
        for byte in 0..=255 {
            assert_eq!(far.read_u8().await.unwrap(), byte);
        }
        far.write_u8(0).await.unwrap();
        near.read_u8().await.unwrap();
        assert!(started.elapsed() >= 2 * delay);
    }

    #[tokio::test]
    async fn a_delayed_link_takes_more_than_its_sockets_hold_and_a_heal_delivers_it() {
        let (link, mut near, mut far) = connected().await;
        link.delay(Duration::MAX);
        let sent = vec![7; 32 << 20];
        tokio::time::timeout(crate::PATIENCE, near.write_all(&sent)).await.unwrap().unwrap();
        drop(near);
        assert!(tokio::time::timeout(Duration::from_millis(200), far.read_u8()).await.is_err());
        link.heal();
        let mut received = Vec::new();
        assert_eq!(far.read_to_end(&mut received).await.unwrap(), sent.len());
    }

    #[tokio::test]
    async fn a_reset_loses_the_held_bytes_even_if_the_heal_is_noticed_first() {
        let (link, mut near, mut far) = connected().await;
        link.cut();
        near.write_all(b"lost").await.unwrap();
        assert!(tokio::time::timeout(Duration::from_millis(200), far.read_u8()).await.is_err());
        // On one thread, tasks run in the order in which they were woken.
        link.heal();
        link.reset();
        assert!(far.read_u8().await.is_err());
    }

    #[tokio::test]
    async fn a_reset_closes_both_ends() {
        let (link, mut near, mut far) = connected().await;
        link.reset();
        assert!(near.read_u8().await.is_err());
        assert!(far.read_u8().await.is_err());
    }
}
