//! What the API server says in the headers of its answers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::HeaderMap;
use http::header::{DATE, WARNING};
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::fmt::rfc2822::DateTimeParser;

/// Collects them for a person at a terminal. See [`Client::noting`](crate::Client::noting).
#[derive(Clone, Debug, Default)]
pub struct Remarks(Arc<Mutex<Noted>>);

#[derive(Debug, Default)]
struct Noted {
    warnings: Vec<String>,
    time: Option<Timestamp>,
}

impl Remarks {
    /// Those since the last call, each once.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.noted().warnings)
    }

    /// The server's clock at its latest answer, in whole seconds.
    pub fn server_time(&self) -> Option<Timestamp> {
        self.noted().time
    }

    pub(crate) fn note(&self, headers: &HeaderMap) {
        let mut noted = self.noted();
        noted.time = headers.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
        for warning in headers.get_all(WARNING).iter().filter_map(|header| quoted_text(header.as_bytes())) {
            if !noted.warnings.contains(&warning) {
                noted.warnings.push(warning);
            }
        }
    }

    fn noted(&self) -> MutexGuard<'_, Noted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Kubernetes writes each warning as a header of its own: `299 - "text"`.
fn quoted_text(header: &[u8]) -> Option<String> {
    let header = String::from_utf8_lossy(header);
    let (mut rest, mut text) = (header.split_once('"')?.1.chars(), String::new());
    loop {
        match rest.next()? {
            '"' => return Some(text),
            '\\' => text.push(rest.next()?),
            other => text.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_are_unquoted_and_told_once_and_the_date_is_read() {
        let (remarks, mut headers) = (Remarks::default(), HeaderMap::new());
        for warning in [r#"299 - "no \"é\\\" here""#, r#"299 - "cut short"#, r#"299 - "no \"é\\\" here""#] {
            headers.append(WARNING, http::HeaderValue::from_bytes(warning.as_bytes()).unwrap());
        }
        headers.insert(DATE, "Thu, 01 Jan 1970 00:01:00 GMT".parse().unwrap());
        remarks.note(&headers);
        assert_eq!(remarks.take_warnings(), [r#"no "é\" here"#]);
        assert_eq!((remarks.take_warnings(), remarks.server_time()), (vec![], Timestamp::from_second(60).ok()));
    }
}
