//! Reads of what is no Kubernetes object: logs, aggregated APIs and Prometheus.

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::de::DeserializeOwned;

use crate::address::Address;
use crate::transport::Call;
use crate::{Client, Error, decode};

/// An answer that is read as it comes.
#[derive(Debug)]
pub struct Chunks(Incoming);

impl Client {
    /// A JSON document. Each step of the path and each value of the query is escaped.
    pub async fn read<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T, Error> {
        decode::answer(&self.call(Call::get(Address::of(path, query)?, "application/json")).await?)
    }

    /// The deadline covers only the wait for its start.
    pub async fn stream(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Chunks, Error> {
        Ok(Chunks(self.open(Call::get(Address::of(path, query)?, "*/*")).await?.into_body()))
    }
}

impl Chunks {
    /// `None` at the end. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let frame = self.0.frame().await.transpose().map_err(|error| Error::from_transport(&error))?;
        Ok(frame.and_then(|frame| frame.into_data().ok()))
    }
}
