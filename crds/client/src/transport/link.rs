//! HTTP/2 connections that are dialled again when they die, or HTTP/1.1 where the server offers nothing better.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::Response;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http2;
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::Connection as _;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio_util::task::AbortOnDropHandle;
use tower::BoxError;

use super::Request;
use super::dial::{Connector, Dialer};
use crate::election::Term;
use crate::error::{Cause, Error};

/// For the name lookup, TCP, the proxy and TLS together.
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection is pinged after this much silence, and closed if the answer takes as long again.
const PING_PERIOD: Duration = Duration::from_secs(5);
/// An API server allows 100 streams on a connection by default. Further ones would wait for a watch to end, so they
/// go to another connection. The margin is for streams that we have dropped and the server has not yet closed.
const STREAMS_PER_CONNECTION: usize = 80;
/// The most that a watch which nobody reads can hold in memory.
const STREAM_WINDOW: u32 = 512 << 10;
/// Far above the sum of all stream windows, so that unread watches never stall other streams. It is only a credit.
const CONNECTION_WINDOW: u32 = 1 << 30;

type Dialing = Shared<BoxFuture<'static, Result<Connection, Error>>>;

pub(super) struct Link {
    dialer: Dialer,
    slots: Mutex<Vec<Slot>>,
}

#[derive(Default)]
struct Slot {
    /// Requests that arrive together share one attempt, instead of a TLS handshake each.
    dialing: Option<Dialing>,
    seats: Seat,
}

/// A stream's place on a connection. It travels in the response, so it is taken for as long as that is kept.
#[derive(Clone, Default)]
struct Seat(Arc<()>);

#[derive(Clone)]
enum Connection {
    Http2(http2::SendRequest<Full<Bytes>>),
    Http1(Arc<legacy::Client<Connector, Full<Bytes>>>),
}

impl Link {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self { dialer, slots: Mutex::default() }
    }

    pub(super) async fn send(self: Arc<Self>, mut request: Request) -> Result<Response<Incoming>, BoxError> {
        let mut redialled = false;
        loop {
            let (dialing, seat) = self.take_seat();
            let connection = dialing.await?;
            if request.extensions().get().is_some_and(|term: &Term| !term.holds()) {
                return Err(Error::new(Cause::Transport, "this replica does not lead, so it writes nothing").into());
            }
            let mut error = match connection {
                Connection::Http1(pool) => return Ok(pool.request(request).await?),
                Connection::Http2(mut sender) => match sender.try_send_request(request).await {
                    Ok(mut response) => {
                        response.extensions_mut().insert(seat);
                        return Ok(response);
                    }
                    Err(error) => error,
                },
            };
            // hyper hands a request back only if the connection closed before a byte of it was sent.
            match error.take_message() {
                Some(unsent) if !redialled => (request, redialled) = (unsent, true),
                _ => return Err(error.into_error().into()),
            }
        }
    }

    fn take_seat(&self) -> (Dialing, Seat) {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let free = slots.iter().position(|slot| Arc::strong_count(&slot.seats.0) <= STREAMS_PER_CONNECTION);
        let slot = match free {
            Some(index) => &mut slots[index],
            None => slots.push_mut(Slot::default()),
        };
        (slot.connection(&self.dialer), slot.seats.clone())
    }
}

impl Slot {
    fn connection(&mut self, dialer: &Dialer) -> Dialing {
        if let Some(dialing) = &self.dialing {
            match dialing.clone().now_or_never() {
                Some(Err(_)) => {}
                Some(Ok(Connection::Http2(sender))) if sender.is_closed() => {}
                _ => return dialing.clone(),
            }
        }
        let task = AbortOnDropHandle::new(tokio::spawn(tokio::time::timeout(DIAL_TIMEOUT, dial(dialer.clone()))));
        let dialing = task.map(|outcome| match outcome {
            Ok(Ok(dialled)) => dialled.map_err(|error| Error::from_transport(&*error)),
            Ok(Err(_)) => {
                Err(Error::new(Cause::Timeout, format!("no connection to the API server in {DIAL_TIMEOUT:?}")))
            }
            Err(cancelled) => Err(Error::from_transport(&cancelled)),
        });
        self.dialing.insert(dialing.boxed().shared()).clone()
    }
}

async fn dial(dialer: Dialer) -> Result<Connection, BoxError> {
    let stream = dialer.negotiate().await?;
    if !stream.connected().is_negotiated_h2() {
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(30))
            .build(dialer.into_http1());
        return Ok(Connection::Http1(Arc::new(pool)));
    }
    let (sender, connection) = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_PERIOD)
        .keep_alive_timeout(PING_PERIOD)
        .keep_alive_while_idle(true)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .handshake(stream)
        .await?;
    // It ends when the last sender is dropped, and its errors reach the requests that they concern.
    tokio::spawn(connection);
    Ok(Connection::Http2(sender))
}
