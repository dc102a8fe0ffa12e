//! Turns news of pods into news of their groups. A group exists while it has all its pods.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value, json};

use super::{PodGroup, status};
use crate::fleet::{ATTEMPT_ANNOTATION, BARE_POD_LABEL};
use crate::jobs::{JobKind, controller_of};

/// A namespace and a group's name.
type GroupKey = (String, String);

#[derive(Clone, Debug, PartialEq)]
pub enum GroupChange {
    Applied(Value),
    Deleted { namespace: String, name: String, uid: String },
}

#[derive(Debug, Default)]
pub struct Groups {
    groups: BTreeMap<GroupKey, Group>,
    /// By pod UID.
    keys: HashMap<String, GroupKey>,
}

#[derive(Debug, Default)]
struct Group {
    /// By UID.
    pods: BTreeMap<String, Value>,
    /// The UID under which it was last reported.
    reported: Option<String>,
}

impl Groups {
    /// The groups that these pods make.
    pub fn of(pods: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let mut all = Self::default();
        for pod in pods {
            all.enter(pod);
        }
        all.groups.iter().filter_map(|(key, group)| group.assemble(key)).collect()
    }

    pub fn insert(&mut self, pod: Value) -> Vec<GroupChange> {
        let (uid, key) = (text(&pod, "uid").to_owned(), key_of(&pod));
        let mut changes = if self.keys.get(&uid) == key.as_ref() { Vec::new() } else { self.remove(&uid) };
        self.enter(pod);
        changes.extend(key.into_iter().flat_map(|key| self.review(&key)));
        changes
    }

    pub fn remove(&mut self, uid: &str) -> Vec<GroupChange> {
        let Some(key) = self.keys.remove(uid) else { return Vec::new() };
        self.groups.get_mut(&key).map(|group| group.pods.remove(uid));
        self.review(&key)
    }

    fn enter(&mut self, mut pod: Value) {
        let Some(key) = key_of(&pod) else { return };
        pod.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        let uid = text(&pod, "uid").to_owned();
        self.keys.insert(uid.clone(), key.clone());
        self.groups.entry(key).or_default().pods.insert(uid, pod);
    }

    fn review(&mut self, key: &GroupKey) -> Vec<GroupChange> {
        let Some(group) = self.groups.get_mut(key) else { return Vec::new() };
        let job = group.assemble(key);
        let uid = job.as_ref().map(|job| text(job, "uid").to_owned());
        let gone = std::mem::replace(&mut group.reported, uid.clone()).filter(|old| Some(old) != uid.as_ref());
        if group.pods.is_empty() {
            self.groups.remove(key);
        }
        let gone = gone.map(|uid| GroupChange::Deleted { namespace: key.0.clone(), name: key.1.clone(), uid });
        gone.into_iter().chain(job.map(GroupChange::Applied)).collect()
    }
}

impl Group {
    /// Names recur, so there may be pods of several rounds. On a worker a round is what one Assignment owns. On the
    /// manager it is those that have ended in one attempt, or else the oldest of the others. The newest full one counts.
    fn members(&self) -> Option<Vec<&Value>> {
        let pods = || self.pods.values().filter(|pod| is_copy(pod) || text(pod, "deletionTimestamp").is_empty());
        let attempt = |pod: &'_ Value| pod["metadata"]["annotations"][ATTEMPT_ANNOTATION].as_str().map(str::to_owned);
        let open: Vec<_> = pods().filter(|pod| !status::has_ended(&pod["status"])).map(attempt).collect();
        let mut rounds: BTreeMap<Option<String>, Vec<&Value>> = BTreeMap::new();
        for pod in pods() {
            let round =
                if is_copy(pod) { owner(pod) } else { attempt(pod).filter(|it| !open.contains(&Some(it.clone()))) };
            rounds.entry(round).or_default().push(pod);
        }
        let full = rounds.into_iter().filter_map(|(round, mut pods)| {
            pods.sort_by_key(|pod| (text(pod, "creationTimestamp"), text(pod, "name")));
            let members = pods.get(..PodGroup::size(pods[0]).ok()?)?.to_vec();
            Some(((round.is_none(), text(pods[0], "creationTimestamp"), round), members))
        });
        full.max_by(|(one, _), (other, _)| one.cmp(other)).map(|(_, members)| members)
    }

    /// Its metadata is that of its oldest pod. Its UID changes with any of its pods, and on a worker is its owner's.
    fn assemble(&self, (namespace, name): &GroupKey) -> Option<Value> {
        let members = self.members()?;
        let each = |field| members.iter().map(move |pod| text(pod, field));
        let uid = owner(members[0]).filter(|_| is_copy(members[0]));
        let uid = uid.unwrap_or_else(|| sha1_smol::Sha1::from(each("uid").collect::<String>()).digest().to_string());
        let version = each("resourceVersion").filter_map(|version| version.parse::<u64>().ok()).max().unwrap_or(0);
        let first = &members[0]["metadata"];
        let mut metadata = json!({
            "name": name, "namespace": namespace, "uid": uid, "resourceVersion": version.to_string(), "generation": 1,
            "deletionTimestamp": each("deletionTimestamp").find(|time| !time.is_empty()),
        });
        for field in ["creationTimestamp", "labels", "annotations", "ownerReferences"] {
            metadata[field] = first[field].clone();
        }
        metadata.as_object_mut()?.retain(|_, value| !value.is_null());
        let statuses: Map<_, _> =
            members.iter().map(|pod| (text(pod, "name").to_owned(), pod["status"].clone())).collect();
        let pod =
            |pod: &&Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"], "spec": pod["spec"]});
        Some(json!({
            "apiVersion": "v1", "kind": PodGroup.profile().kind, "metadata": metadata,
            "spec": {"pods": members.iter().map(pod).collect::<Vec<_>>()}, "status": {"pods": statuses},
        }))
    }
}

fn text<'a>(pod: &'a Value, field: &str) -> &'a str {
    pod["metadata"][field].as_str().unwrap_or_default()
}

fn key_of(pod: &Value) -> Option<GroupKey> {
    Some((text(pod, "namespace").to_owned(), PodGroup::name_of(pod)?.to_owned()))
}

fn is_copy(pod: &Value) -> bool {
    pod["metadata"]["labels"][BARE_POD_LABEL].is_string()
}

fn owner(pod: &Value) -> Option<String> {
    controller_of(pod)?["uid"].as_str().map(str::to_owned)
}
