//! Calls on one kind.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Response, StatusCode};
use hyper::body::Incoming;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::address::{Address, Collection};
use crate::decode::{self, Head};
use crate::error::Cause;
use crate::page::Page;
use crate::transport::Call;
use crate::{Client, Error, Filter, Watch};

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// Objects in a page of a list. One page is all that a watch holds in memory.
pub(crate) const PAGE_SIZE: usize = 250;

/// What must still be true of an object for a delete to go through. If it is not, the error is a conflict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Guard {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
}

/// Calls on one kind. Each picks the type of its answer: a whole object, a few of its fields, or `IgnoredAny`.
/// Each has a deadline and is never repeated, so only the caller decides whether a write happens twice.
#[derive(Clone, Debug)]
pub struct Api {
    client: Client,
    collection: Arc<Collection>,
    metadata_only: bool,
}

impl Api {
    pub(crate) fn new(client: Client, collection: Collection) -> Self {
        Self { client, collection: Arc::new(collection), metadata_only: false }
    }

    /// The same kind, of which the server sends nothing but `metadata`.
    pub fn metadata_only(&self) -> Self {
        Self { metadata_only: true, ..self.clone() }
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let reading = async { self.client.call(Call::get(self.object(name)?, self.accept())).await };
        found(reading.await)?.map(|answer| decode::answer(&answer)).transpose()
    }

    /// Reads only metadata, so it suits Secrets.
    pub async fn exists(&self, name: &str) -> Result<bool, Error> {
        Ok(self.metadata_only().get::<IgnoredAny>(name).await?.is_some())
    }

    /// A consistent list, read page by page. An object that is no `T` is logged and left out.
    pub async fn list<T: DeserializeOwned>(&self, filter: &Filter) -> Result<Vec<T>, Error> {
        let (mut objects, mut token, mut size) = (Vec::new(), None, PAGE_SIZE);
        loop {
            let page = self.page(filter, token.as_deref(), size).await?;
            for item in &page.items {
                match decode::object(item) {
                    Ok(object) => objects.push(object),
                    Err(problem) => {
                        let (kind, object) = (self.plural(), decode::answer::<Head>(item)?.metadata.identity());
                        tracing::warn!(kind, %object, problem, "leaving out an object that cannot be decoded");
                    }
                }
            }
            (token, size) = (page.next, page.size);
            if token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// Follows the kind, outside the in-flight cap. Nothing is sent before the first [`Watch::next`].
    pub fn watch<T: DeserializeOwned>(&self, filter: Filter) -> Watch<T> {
        Watch::new(self.clone(), filter)
    }

    pub async fn create<T: DeserializeOwned>(&self, body: &(impl Serialize + ?Sized)) -> Result<T, Error> {
        self.write(Method::POST, self.collection.address()?, JSON, encode(body)?).await
    }

    /// Passes admission and validation as a create does, and stores nothing.
    pub async fn dry_run_create<T: DeserializeOwned>(&self, body: &(impl Serialize + ?Sized)) -> Result<T, Error> {
        self.write(Method::POST, self.collection.address()?.with("dryRun", "All"), JSON, encode(body)?).await
    }

    /// Drops every field that `body` lacks, so `body` must not come from a type that skips unknown fields.
    pub async fn replace<T: DeserializeOwned>(&self, name: &str, body: &(impl Serialize + ?Sized)) -> Result<T, Error> {
        self.write(Method::PUT, self.object(name)?, JSON, encode(body)?).await
    }

    pub async fn replace_status<T: DeserializeOwned>(
        &self,
        name: &str,
        body: &(impl Serialize + ?Sized),
    ) -> Result<T, Error> {
        self.write(Method::PUT, self.object(name)?.join("status")?, JSON, encode(body)?).await
    }

    /// A JSON merge patch. A `metadata.resourceVersion` in it is a precondition.
    pub async fn merge<T: DeserializeOwned>(&self, name: &str, patch: &(impl Serialize + ?Sized)) -> Result<T, Error> {
        self.write(Method::PATCH, self.object(name)?, MERGE_PATCH, encode(patch)?).await
    }

    /// Passes admission and validation as [`Api::merge`] does, and stores nothing.
    pub async fn dry_run_merge<T: DeserializeOwned>(
        &self,
        name: &str,
        patch: &(impl Serialize + ?Sized),
    ) -> Result<T, Error> {
        self.write(Method::PATCH, self.object(name)?.with("dryRun", "All"), MERGE_PATCH, encode(patch)?).await
    }

    /// Takes one finalizer off an object of a built-in kind, if it is still at this version.
    pub async fn remove_finalizer<T: DeserializeOwned>(
        &self,
        name: &str,
        version: &str,
        finalizer: &str,
    ) -> Result<T, Error> {
        let patch =
            json!({"metadata": {"resourceVersion": version, "$deleteFromPrimitiveList/finalizers": [finalizer]}});
        self.write(Method::PATCH, self.object(name)?, STRATEGIC_PATCH, encode(&patch)?).await
    }

    pub async fn merge_status<T: DeserializeOwned>(
        &self,
        name: &str,
        patch: &(impl Serialize + ?Sized),
    ) -> Result<T, Error> {
        self.write(Method::PATCH, self.object(name)?.join("status")?, MERGE_PATCH, encode(patch)?).await
    }

    /// Sets the field at a JSON pointer, if the field at another has the expected value. If it has not, the error is a
    /// conflict. Unlike a guard by version, this is not upset by writes to other fields.
    pub async fn set_if<T: DeserializeOwned>(
        &self,
        name: &str,
        (tested, expected): (&str, &Value),
        (field, value): (&str, &Value),
    ) -> Result<T, Error> {
        let steps =
            json!([{"op": "test", "path": tested, "value": expected}, {"op": "add", "path": field, "value": value}]);
        match self.write(Method::PATCH, self.object(name)?, JSON_PATCH, encode(&steps)?).await {
            // The server has this one code for a failed test and for an invalid result.
            Err(error) if error.code() == Some(StatusCode::UNPROCESSABLE_ENTITY.as_u16()) => {
                // A list, since whoever watches a kind may list it, and may have no right to get it.
                let live: Vec<Value> = Self { metadata_only: false, ..self.clone() }.list(&Filter::named(name)).await?;
                let holds = live.iter().any(|live| live.pointer(tested) == Some(expected));
                let changed = || Error::unsent(StatusCode::CONFLICT, "Conflict", format!("{tested} is not {expected}"));
                Err(if holds { error } else { changed() })
            }
            answer => answer,
        }
    }

    /// A server-side apply that takes over fields from other managers.
    pub async fn apply<T: DeserializeOwned>(&self, name: &str, body: &(impl Serialize + ?Sized)) -> Result<T, Error> {
        self.write(Method::PATCH, self.object(name)?.with("force", "true"), APPLY_PATCH, encode(body)?).await
    }

    /// Dependents go in the background. An object that is already gone counts as deleted.
    pub async fn delete(&self, name: &str, guard: &Guard) -> Result<(), Error> {
        self.delete_within(name, guard, None).await
    }

    /// As [`Api::delete`], with a grace period in place of the object's own.
    pub async fn delete_within(&self, name: &str, guard: &Guard, grace_seconds: Option<i64>) -> Result<(), Error> {
        let body = encode(
            &json!({"propagationPolicy": "Background", "preconditions": guard, "gracePeriodSeconds": grace_seconds}),
        )?;
        let deleting = async {
            let address = self.object(name)?;
            self.client.call(Call { method: Method::DELETE, address, accept: JSON, body: Some((JSON, body)) }).await
        };
        found(deleting.await).map(drop)
    }

    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        address: Address,
        media_type: &'static str,
        body: Bytes,
    ) -> Result<T, Error> {
        let address = address.with("fieldManager", self.client.field_manager());
        let call = Call { method, address, accept: self.accept(), body: Some((media_type, body)) };
        decode::answer(&self.client.call(call).await?)
    }

    /// Asks for fewer objects for as long as the page is over the size limit.
    pub(crate) async fn page(&self, filter: &Filter, token: Option<&str>, mut size: usize) -> Result<Page, Error> {
        let accept = if self.metadata_only { METADATA_LIST } else { JSON };
        loop {
            let address = self.collection.address()?.filtered(filter);
            let address = address.with("limit", &size.to_string()).with_optional("continue", token);
            match self.client.call(Call::get(address, accept)).await {
                Err(error) if *error.cause() == Cause::TooLarge && size > 1 => size = size.div_ceil(8),
                answer => return Page::split(&answer?, size),
            }
        }
    }

    /// The events after `version`, until the server ends them after `seconds`.
    pub(crate) async fn events(
        &self,
        filter: &Filter,
        version: &str,
        seconds: u64,
    ) -> Result<Response<Incoming>, Error> {
        let address = self.collection.address()?.filtered(filter).with("watch", "true");
        let address = address.with("allowWatchBookmarks", "true").with("resourceVersion", version);
        self.client.open(Call::get(address.with("timeoutSeconds", &seconds.to_string()), self.accept())).await
    }

    pub(crate) fn urgent(self) -> Self {
        Self { client: self.client.urgent(), ..self }
    }

    pub(crate) fn plural(&self) -> &str {
        self.collection.plural()
    }

    fn object(&self, name: &str) -> Result<Address, Error> {
        self.collection.address()?.join(name)
    }

    fn accept(&self) -> &'static str {
        if self.metadata_only { METADATA } else { JSON }
    }
}

fn found(answer: Result<Bytes, Error>) -> Result<Option<Bytes>, Error> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => answer.map(Some),
    }
}

fn encode(body: &(impl Serialize + ?Sized)) -> Result<Bytes, Error> {
    serde_json::to_vec(body)
        .map(Bytes::from)
        .map_err(|error| Error::unsent(StatusCode::BAD_REQUEST, "BadRequest", format!("the body is no JSON: {error}")))
}
