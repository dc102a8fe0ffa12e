//! What a standby keeps of one kind: the latest JSON of each object, and no history.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use serde_json::value::RawValue;

use super::{Change, Watch};
use crate::api::PAGE_SIZE;
use crate::decode::{self, Head};
use crate::page::Page;
use crate::{Api, Error, Filter, Identity};

/// Metadata is small, so more of it fits a page.
const METADATA_PAGE_SIZE: usize = PAGE_SIZE * 8;
/// A watch that is further behind than this is not waited for.
const LONGEST_LAG: Duration = Duration::from_millis(500);

type Versions = HashMap<Identity, String>;

pub(super) struct Cache {
    api: Api,
    filter: Filter,
    watch: Watch<Box<RawValue>>,
    /// Each with its version.
    objects: BTreeMap<Identity, (String, Bytes)>,
    has_listed: bool,
}

impl Cache {
    pub(super) fn new(api: Api, filter: Filter) -> Self {
        Self { watch: api.watch(filter.clone()), api, filter, objects: BTreeMap::new(), has_listed: false }
    }

    /// Follows the kind `until` that completes, and then returns the first page of a list that is consistent as of a
    /// later moment. Unless the cache is of no use, that is the only page.
    pub(super) async fn first_page(mut self, until: impl Future<Output = ()>) -> Result<Page, Error> {
        let mut until = pin!(until);
        loop {
            tokio::select! {
                biased;
                () = &mut until => break,
                _ = self.follow() => {}
            }
        }
        if self.has_listed {
            let (version, stored) = self.read_versions().await?;
            if tokio::time::timeout(LONGEST_LAG, self.reach(&stored)).await.is_ok() {
                let items = self.objects.into_values().map(|(_, json)| json).collect();
                return Ok(Page { items, version, next: None, size: PAGE_SIZE });
            }
            tracing::info!(kind = self.api.plural(), "the cache is behind, so the kind is listed again");
        }
        drop((self.watch, self.objects));
        self.api.page(&self.filter, None, PAGE_SIZE).await
    }

    /// Takes in one change, and returns which object it was about. Safe to cancel.
    async fn follow(&mut self) -> Option<Identity> {
        match self.watch.next().await {
            Change::Applied(object) => {
                let Head { metadata } = decode::answer(object.get().as_bytes()).ok()?;
                let json = without_managed_fields(&object).unwrap_or_else(|| object.get().into());
                let json = Bytes::from(json.into_boxed_slice());
                self.objects.insert(metadata.identity(), (metadata.resource_version.to_string(), json));
                return Some(metadata.identity());
            }
            Change::Deleted(object) | Change::Undecodable(object, _) => {
                self.objects.remove(&object);
                return Some(object);
            }
            Change::Listed => self.has_listed = true,
            // A worker has seen our token, so what a server says is left out.
            Change::Failed(error) => {
                tracing::warn!(kind = self.api.plural(), code = error.code(), "cannot watch, and will try again");
            }
        }
        None
    }

    /// A consistent list of metadata, and its version.
    async fn read_versions(&self) -> Result<(String, Versions), Error> {
        let (api, mut versions) = (self.api.metadata_only(), Versions::new());
        let (mut token, mut size) = (None, METADATA_PAGE_SIZE);
        loop {
            let page = api.page(&self.filter, token.as_deref(), size).await?;
            for item in &page.items {
                let Head { metadata } = decode::answer(item)?;
                versions.insert(metadata.identity(), metadata.resource_version.into_owned());
            }
            (token, size) = (page.next, page.size);
            if token.is_none() {
                return Ok((page.version, versions));
            }
        }
    }

    /// Follows the watch, which was not read meanwhile, until the cache has exactly these versions.
    async fn reach(&mut self, stored: &Versions) {
        let all = stored.keys().chain(self.objects.keys());
        let mut behind: HashSet<_> = all.filter(|object| !self.agrees(object, stored)).cloned().collect();
        while !behind.is_empty() {
            match self.follow().await {
                Some(object) if self.agrees(&object, stored) => _ = behind.remove(&object),
                changed => behind.extend(changed),
            }
        }
    }

    fn agrees(&self, object: &Identity, stored: &Versions) -> bool {
        self.objects.get(object).map(|(version, _)| version) == stored.get(object)
    }
}

/// They are about half of an object, and nothing reads them.
fn without_managed_fields(object: &RawValue) -> Option<Vec<u8>> {
    let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_str(object.get()).ok()?;
    let mut metadata: BTreeMap<&str, &RawValue> = serde_json::from_str(fields.get("metadata")?.get()).ok()?;
    metadata.remove("managedFields")?;
    let metadata = serde_json::value::to_raw_value(&metadata).ok()?;
    fields.insert("metadata", &metadata);
    serde_json::to_vec(&fields).ok()
}
