//! The stretch of a line that a caller of the visibility API asks for.

use axum::http::StatusCode;
use fleetq_crds::excerpt;
use serde::Deserialize;

use super::{Refusal, visibility::VERSIONS};
use crate::inquiry::Stretch;

const DEFAULT_LIMIT: usize = 1000;
const MAX_LIMIT: usize = 100_000;

/// The parts of either route's path.
#[derive(Deserialize)]
pub(super) struct Route {
    pub(super) version: String,
    pub(super) namespace: Option<String>,
    pub(super) queue: String,
}

impl Route {
    pub(super) fn resource(&self) -> &'static str {
        if self.namespace.is_some() { "localqueues" } else { "clusterqueues" }
    }

    /// As in Kueue, a number out of range is brought into it, and a limit of zero is the default.
    pub(super) fn stretch(&self, query: &str) -> Result<Stretch, Refusal> {
        let number = |name: &str| {
            let text = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            let text = text.filter(|text| !text.is_empty()).unwrap_or("0");
            let refusal = |_| Refusal(StatusCode::BAD_REQUEST, format!("{name}: {} is no whole number", excerpt(text)));
            text.parse::<i64>().map_err(refusal)
        };
        let limit = match number("limit")? {
            0 => DEFAULT_LIMIT,
            limit => usize::try_from(limit).unwrap_or(0).min(MAX_LIMIT),
        };
        let offset = usize::try_from(number("offset")?).unwrap_or(0);
        Ok(Stretch { namespace: self.namespace.clone(), queue: self.queue.clone(), offset, limit })
    }
}

pub(super) fn check_version(version: &str) -> Result<(), Refusal> {
    let unknown = || Refusal(StatusCode::NOT_FOUND, format!("there is no version {}", excerpt(version)));
    VERSIONS.contains(&version).then_some(()).ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offset_and_limit_have_defaults_and_bounds() {
        let route = Route { version: String::new(), namespace: None, queue: "q".to_owned() };
        let read = |query| route.stretch(query).map(|stretch| (stretch.offset, stretch.limit));
        for (query, expected) in [
            ("", (0, 1000)),
            ("limit=1&offset=2&timeout=32s", (2, 1)),
            ("limit=0&offset=&limits=3", (0, 1000)),
            ("limit=-1&offset=-1", (0, 0)),
            ("limit=9223372036854775807", (0, 100_000)),
        ] {
            assert_eq!(read(query), Ok(expected), "{query}");
        }
        let refusal = Refusal(StatusCode::BAD_REQUEST, r#"offset: "1.5" is no whole number"#.to_owned());
        assert_eq!(read("offset=1.5"), Err(refusal));
    }
}
