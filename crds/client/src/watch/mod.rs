//! Following one kind for ever: list, watch, resume, and list again when the server has forgotten our place.

mod cache;
mod known;
mod lines;
mod stream;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use http::Response;
use hyper::body::Incoming;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio_util::task::AbortOnDropHandle;

use self::cache::Cache;
use self::known::Known;
use self::stream::{STREAM_LIFE, Stream};
use crate::api::PAGE_SIZE;
use crate::decode::{self, Head, Metadata};
use crate::error::{Cause, Status};
use crate::page::Page;
use crate::{Api, Backoff, Error, Filter, Identity};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);

/// What a [`Watch`] reports. A list, first or later, is `Applied` for each object, then `Deleted` for each that has
/// vanished, then `Listed`. Where a name has passed to a new object, the old one is `Deleted` first.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<T> {
    Applied(T),
    /// It is gone, or no longer passes the filter.
    Deleted(Identity),
    /// It exists and is no `T`. The text names the field.
    Undecodable(Identity, String),
    /// All that was reported so far adds up to a consistent list, and the server has begun to send what follows it.
    Listed,
    /// A request failed, and the watch will try again. A stream that ends or breaks and then resumes is no failure.
    Failed(Error),
}

/// Follows one kind. It reads only as fast as it is asked, and holds one page or one event at a time.
pub struct Watch<T> {
    /// None while stopped.
    api: Option<Api>,
    filter: Filter,
    state: State,
    /// Where a stream resumes.
    version: String,
    page_size: usize,
    /// A list is complete, and `Listed` waits for its stream to open.
    owes_listed: bool,
    known: Known,
    ready: VecDeque<Change<T>>,
    backoff: Backoff,
}

/// Requests run as tasks, so that a caller who is busy elsewhere does not make them miss their deadlines.
enum State {
    Idle,
    Listing(AbortOnDropHandle<Result<Page, Error>>),
    Reporting(Page),
    Opening(AbortOnDropHandle<Result<Response<Incoming>, Error>>),
    Streaming(Stream),
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl<T: DeserializeOwned> Watch<T> {
    pub(crate) fn new(api: Api, filter: Filter) -> Self {
        Self {
            api: Some(api.urgent()),
            filter,
            state: State::Idle,
            version: String::new(),
            page_size: PAGE_SIZE,
            owes_listed: false,
            known: Known::default(),
            ready: VecDeque::new(),
            backoff: Backoff::new(FIRST_DELAY, LONGEST_DELAY),
        }
    }

    /// The next change. Cancelling the call loses nothing.
    pub async fn next(&mut self) -> Change<T> {
        // A page is reported without waiting for anything, which must not starve the thread's other tasks.
        tokio::task::consume_budget().await;
        loop {
            if let Some(change) = self.ready.pop_front() {
                return change;
            }
            if let Err(error) = self.advance().await {
                self.recover(error);
            }
        }
    }

    /// Lists again at once, through `api`, and reports the difference from what was known.
    /// The next `Listed` is that list's.
    pub fn restart(&mut self, api: Api) {
        self.stop();
        self.api = Some(api.urgent());
        self.backoff.reset();
    }

    /// Reports nothing `until` that completes, and keeps a cache meanwhile. The list that follows comes from the
    /// cache, and is as fresh as one that is begun only then: a consistent read of metadata proves it.
    pub fn stand_by(&mut self, until: impl Future<Output = ()> + Send + 'static) {
        let Some(api) = self.api.clone() else { return };
        self.known.begin_list();
        self.state = State::Listing(after(Duration::ZERO, Cache::new(api, self.filter.clone()).first_page(until)));
    }

    /// Lets go of the client and sends nothing until [`Watch::restart`]. What it knows is kept.
    pub fn stop(&mut self) {
        self.api = None;
        self.state = State::Idle;
        self.ready.retain(|change| !matches!(change, Change::Listed | Change::Failed(_)));
    }

    /// Whether a stream is open, as far as [`Watch::next`] has seen. It tells when a failure has passed.
    pub fn is_streaming(&self) -> bool {
        matches!(self.state, State::Streaming(_))
    }

    /// Each arm waits at most once, on something kept in `self`, which is what makes `next` safe to cancel.
    async fn advance(&mut self) -> Result<(), Error> {
        match &mut self.state {
            State::Idle if self.api.is_none() => std::future::pending().await,
            State::Idle => self.list(Duration::ZERO),
            State::Listing(request) => self.state = State::Reporting(outcome(request).await?),
            State::Reporting(page) => {
                if let Some(item) = page.items.pop_front() {
                    self.report(&decode::answer::<Head>(&item)?.metadata, &item);
                } else if let Some(token) = page.next.take() {
                    self.page_size = page.size;
                    self.request_page(Some(token), Duration::ZERO);
                } else {
                    self.version = std::mem::take(&mut page.version);
                    self.page_size = PAGE_SIZE;
                    self.ready.extend(self.known.end_list().map(Change::Deleted));
                    self.owes_listed = true;
                    self.resume(Duration::ZERO);
                }
            }
            State::Opening(request) => {
                self.state = State::Streaming(Stream::new(outcome(request).await?));
                self.ready.extend(std::mem::take(&mut self.owes_listed).then_some(Change::Listed));
            }
            State::Streaming(stream) => {
                if let Some(line) = stream.lines.pop()? {
                    self.take_event(&line)?;
                } else if !stream.read_more().await {
                    tracing::debug!(kind = self.api.as_ref().map(Api::plural), "a watch has ended and will resume");
                    let delay = self.delay();
                    self.resume(delay);
                }
            }
        }
        Ok(())
    }

    fn take_event(&mut self, line: &[u8]) -> Result<(), Error> {
        let event: Event = decode::answer(line)?;
        let object = event.object.get().as_bytes();
        if event.r#type == "ERROR" {
            return Err(decode::answer::<Status>(object)?.into());
        }
        let Head { metadata } = decode::answer(object)?;
        match &*event.r#type {
            "ADDED" | "MODIFIED" => self.report(&metadata, object),
            "DELETED" => {
                self.known.forget(&metadata);
                self.ready.push_back(Change::Deleted(metadata.identity()));
            }
            // A bookmark only moves our place, which keeps a quiet watch from falling out of the server's history.
            _ => {}
        }
        // An empty version would mean "from now", and skip whatever happens during a gap.
        if !metadata.resource_version.is_empty() && metadata.resource_version != self.version {
            metadata.resource_version.as_ref().clone_into(&mut self.version);
            if let State::Streaming(stream) = &mut self.state {
                stream.delivered = true;
            }
        }
        Ok(())
    }

    fn report(&mut self, metadata: &Metadata, object: &[u8]) {
        self.ready.extend(self.known.see(metadata).map(Change::Deleted));
        self.ready.push_back(match decode::object(object) {
            Ok(object) => Change::Applied(object),
            Err(problem) => Change::Undecodable(metadata.identity(), problem),
        });
    }

    fn recover(&mut self, error: Error) {
        let listing = matches!(self.state, State::Listing(_) | State::Reporting(_));
        let place_is_good = match error.cause() {
            Cause::Timeout | Cause::Transport | Cause::Certificate => true,
            Cause::Status { code, .. } => matches!(code, 401 | 403 | 429 | 502 | 503),
            Cause::TooLarge | Cause::Undecodable => false,
        };
        if listing && error.is_timeout() {
            // On a slow link a page of large objects might never arrive in time.
            self.page_size = (self.page_size / 2).max(8).min(self.page_size);
        }
        let delay = self.delay();
        if place_is_good && !listing {
            self.resume(delay);
        } else {
            self.list(delay);
        }
        // 410 says only that the server's history no longer reaches back to our place.
        if error.code() != Some(410) {
            self.ready.push_back(Change::Failed(error));
        }
    }

    /// Only a stream that worked resets the backoff. If a list did, a watch that always fails would list in a loop.
    fn delay(&mut self) -> Duration {
        match &self.state {
            State::Streaming(stream) if stream.has_worked() => {
                self.backoff.reset();
                Duration::ZERO
            }
            _ => self.backoff.next_delay(),
        }
    }

    fn list(&mut self, delay: Duration) {
        self.known.begin_list();
        self.request_page(None, delay);
    }

    fn request_page(&mut self, token: Option<String>, delay: Duration) {
        let Some(api) = self.api.clone() else { return };
        let (filter, size) = (self.filter.clone(), self.page_size);
        self.state = State::Listing(after(delay, async move { api.page(&filter, token.as_deref(), size).await }));
    }

    fn resume(&mut self, delay: Duration) {
        let Some(api) = self.api.clone() else { return };
        let (filter, version) = (self.filter.clone(), self.version.clone());
        let opening = async move { api.events(&filter, &version, STREAM_LIFE.as_secs()).await };
        self.state = State::Opening(after(delay, opening));
    }
}

impl<T> fmt::Debug for Watch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("api", &self.api).field("filter", &self.filter).finish_non_exhaustive()
    }
}

fn after<R: Send + 'static>(
    delay: Duration,
    request: impl Future<Output = R> + Send + 'static,
) -> AbortOnDropHandle<R> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        request.await
    }))
}

async fn outcome<R>(request: &mut AbortOnDropHandle<Result<R, Error>>) -> Result<R, Error> {
    request.await.unwrap_or_else(|error| Err(Error::from_transport(&error)))
}
