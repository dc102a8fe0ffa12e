//! A map that is gone through in order, and looked up by hash. A B-tree would compare a dozen names for each look-up.

use std::borrow::Borrow;
use std::hash::Hash;
use std::ops::Deref;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// A key that comes or goes moves all those after it, so this suits what changes rarely.
#[derive(Debug)]
pub(crate) struct Sorted<K, V>(IndexMap<K, V, FxBuildHasher>);

impl<K, V> Default for Sorted<K, V> {
    fn default() -> Self {
        Self(IndexMap::default())
    }
}

impl<K, V> Deref for Sorted<K, V> {
    type Target = IndexMap<K, V, FxBuildHasher>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Ord + Hash + Clone, V> Sorted<K, V> {
    pub(crate) fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.0.get_mut(key)
    }

    pub(crate) fn get_or_default(&mut self, key: &K) -> &mut V
    where
        V: Default,
    {
        let at = self.0.get_index_of(key).unwrap_or_else(|| self.0.insert_sorted(key.clone(), V::default()).0);
        &mut self.0[at]
    }

    pub(crate) fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q)
    where
        K: Borrow<Q>,
    {
        self.0.shift_remove(key);
    }

    /// Stores or removes a value, and says whether that changed anything.
    pub(crate) fn store(&mut self, key: &K, value: Option<V>) -> bool
    where
        V: PartialEq,
    {
        if self.0.get(key) == value.as_ref() {
            return false;
        }
        match value {
            Some(value) => _ = self.0.insert_sorted(key.clone(), value),
            None => self.remove(key),
        }
        true
    }

    pub(crate) fn keys_from(&self, first: &K) -> impl Iterator<Item = &K> + use<'_, K, V> {
        self.0[self.0.partition_point(|key, _| key < first)..].keys()
    }
}

impl<K: Ord + Hash, V> FromIterator<(K, V)> for Sorted<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut map: IndexMap<K, V, FxBuildHasher> = pairs.into_iter().collect();
        map.sort_keys();
        Self(map)
    }
}

impl<'a, K, V> IntoIterator for &'a Sorted<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = indexmap::map::Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
