//! The objects of one kind in an API server, with every version that they have had.

use std::collections::BTreeMap;

use fleetq_core::Name;

/// Versions count the writes to a store. An object's UID is the version at which it was created.
pub(crate) struct Change {
    pub(crate) name: Name,
    pub(crate) uid: usize,
    pub(crate) is_deletion: bool,
}

#[derive(Default)]
pub(crate) struct History {
    /// By version.
    pub(crate) changes: Vec<Change>,
    /// The version of each object that exists.
    pub(crate) live: BTreeMap<Name, usize>,
}

pub(crate) struct Store<T> {
    pub(crate) history: History,
    /// By version. A deletion has the object's last state.
    states: Vec<T>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { history: History::default(), states: Vec::new() }
    }
}

impl<T: Clone> Store<T> {
    pub(crate) fn get(&self, name: &str) -> Option<&T> {
        Some(&self.states[self.version(name)?])
    }

    pub(crate) fn version(&self, name: &str) -> Option<usize> {
        self.history.live.get(name).copied()
    }

    pub(crate) fn next_version(&self) -> usize {
        self.states.len()
    }

    pub(crate) fn at(&self, version: usize) -> &T {
        &self.states[version]
    }

    pub(crate) fn name_at(&self, version: usize) -> &Name {
        &self.history.changes[version].name
    }

    pub(crate) fn uid_at(&self, version: usize) -> usize {
        self.history.changes[version].uid
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Name, &T)> {
        self.history.live.iter().map(|(name, version)| (name, &self.states[*version]))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.history.live.values().map(|version| &self.states[*version])
    }

    pub(crate) fn names(&self) -> Vec<Name> {
        self.history.live.keys().cloned().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.history.live.is_empty()
    }

    /// Creates or replaces an object, and returns its version.
    pub(crate) fn put(&mut self, name: &str, object: T) -> usize {
        let version = self.next_version();
        let (name, uid) = if let Some(current) = self.history.live.get_mut(name) {
            let last = &self.history.changes[std::mem::replace(current, version)];
            (last.name.clone(), last.uid)
        } else {
            let name = Name::from(name);
            self.history.live.insert(name.clone(), version);
            (name, version)
        };
        self.history.changes.push(Change { name, uid, is_deletion: false });
        self.states.push(object);
        version
    }

    pub(crate) fn edit(&mut self, name: &str, change: impl FnOnce(&mut T)) -> Option<usize> {
        let mut object = self.get(name)?.clone();
        change(&mut object);
        Some(self.put(name, object))
    }

    pub(crate) fn remove(&mut self, name: &str) -> bool {
        let Some((name, version)) = self.history.live.remove_entry(name) else { return false };
        self.history.changes.push(Change { name, uid: self.uid_at(version), is_deletion: true });
        self.states.push(self.states[version].clone());
        true
    }
}
