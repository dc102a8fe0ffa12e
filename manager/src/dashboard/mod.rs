//! The read-only web dashboard. It asks for no credentials, so it listens on loopback unless it is told otherwise.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, X_CONTENT_TYPE_OPTIONS};
use axum::http::{StatusCode, uri::Authority};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::inquiry::{Question, Reply};
use crate::webhook::Leader;

/// However many people look, the engine is asked at most once in this time.
const FRESH: Duration = Duration::from_secs(1);
/// The page loads nothing from elsewhere, and runs nothing that a job's name could bring.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'";

type Answer = Result<Bytes, String>;

struct Source {
    leader: Leader,
    latest: Mutex<Option<(Instant, Answer)>>,
}

/// Serves until the process exits.
pub(crate) fn serve(listener: TcpListener, leader: Leader) {
    let is_private = listener.local_addr().is_ok_and(|address| address.ip().is_loopback());
    let file = |media_type: &'static str, text: &'static str| get(([(CONTENT_TYPE, media_type)], text));
    let routes = Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("index.html")))
        .route("/dashboard.css", file("text/css; charset=utf-8", include_str!("dashboard.css")))
        .route("/dashboard.js", file("text/javascript; charset=utf-8", include_str!("dashboard.js")))
        .route("/state", get(state))
        .layer(middleware::from_fn_with_state(is_private, guard))
        .with_state(Arc::new(Source { leader, latest: Mutex::default() }));
    tokio::spawn(axum::serve(listener, routes).into_future());
}

/// `HOST:PORT`, or `off`.
pub(crate) fn address(text: &str) -> Result<Option<SocketAddr>, String> {
    let problem = "write IP:PORT, such as 127.0.0.1:8090, or off";
    if text == "off" { Ok(None) } else { text.parse().map(Some).map_err(|_| problem.to_owned()) }
}

/// Any web page can make a name of its own lead to loopback, so there only loopback's own names are answered.
async fn guard(State(is_private): State<bool>, request: Request, next: Next) -> Response {
    let authority = request.headers().get(HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
    let host = authority.as_ref().map(|authority| authority.host().trim_matches(['[', ']']));
    if is_private
        && !host.is_some_and(|host| host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
    {
        return (StatusCode::MISDIRECTED_REQUEST, "open the dashboard as localhost or 127.0.0.1\n").into_response();
    }
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    (headers, next.run(request).await).into_response()
}

async fn state(State(source): State<Arc<Source>>) -> Response {
    let mut latest = source.latest.lock().await;
    let (at, answer) = match latest.take().filter(|(at, _)| at.elapsed() < FRESH) {
        Some(fresh) => fresh,
        None => match source.leader.ask(Box::new(Question::Dashboard)).await {
            Reply::View(state) => (Instant::now(), Ok(state.to_string().into())),
            Reply::Unavailable(why) => (Instant::now(), Err(why)),
            _ => (Instant::now(), Err("the leading manager answered another question".to_owned())),
        },
    };
    *latest = Some((at, answer.clone()));
    answer
        .map(|state| ([(CONTENT_TYPE, "application/json")], state))
        .map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why))
        .into_response()
}
