//! An administrator's manifests as the core's records. The manager's own code judges and converts them.

pub(crate) mod files;
mod schema;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{anyhow, bail};
use fleetq_core::{
    ClusterQueueRecord, CohortRecord, FlavorRecord, Key, LeaseRecord, LocalQueueRecord, Name, PolicyRecord, Settings,
    Time, some_of,
};
use fleetq_crds::{FieldError, excerpt, pod::Charging};
use fleetq_manager::offline::{self, Priorities, Record};
use serde_json::{Value, json};

use self::schema::Schema;

const CONFIGURATION_GROUP: &str = "config.kueue.x-k8s.io";
const POD_PRIORITY_GROUP: &str = "scheduling.k8s.io";
const USED_KINDS: [&str; 7] =
    ["ClusterQueue", "Cohort", "LocalQueue", "QueuePolicy", "QuotaLease", "ResourceFlavor", "WorkloadPriorityClass"];
const MOST_ERRORS_SHOWN: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Manifests {
    pub(super) cluster_queues: BTreeMap<Name, ClusterQueueRecord>,
    pub(super) cohorts: BTreeMap<Name, CohortRecord>,
    pub(super) flavors: BTreeMap<Name, FlavorRecord>,
    pub(super) leases: BTreeMap<Name, LeaseRecord>,
    pub(super) local_queues: BTreeMap<Key, LocalQueueRecord>,
    pub(super) policies: BTreeMap<Name, PolicyRecord>,
    pub(super) priorities: Priorities,
    pub(super) settings: Settings,
    pub(super) charging: Charging,
    /// The file of each object, by its kind and name.
    files: BTreeMap<String, PathBuf>,
}

struct Object {
    kind: String,
    key: Key,
    /// Its kind and name, as messages give them.
    title: String,
    body: Value,
}

impl Manifests {
    pub(super) fn read(roots: &[PathBuf], notes: &mut Vec<String>) -> anyhow::Result<Self> {
        let mut manifests = Self::default();
        if roots.is_empty() {
            return Ok(manifests);
        }
        let (schemas, mut objects, mut skipped) = (schema::all(), Vec::new(), BTreeSet::new());
        for file in roots.iter().map(|root| files::under(root)).collect::<anyhow::Result<Vec<_>>>()?.concat() {
            let bodies = files::objects(&file)?;
            if bodies.is_empty() {
                notes.push(format!("{} has no objects", file.display()));
            }
            for body in bodies {
                let kind = body["kind"].as_str().map_or_else(|| format!("no kind in {}", file.display()), String::from);
                match Object::new(body, &schemas).map_err(|problem| anyhow!("{}: {problem}", file.display()))? {
                    None => _ = skipped.insert(kind),
                    Some(object) => {
                        if let Some(first) = manifests.files.insert(object.title.clone(), file.clone()) {
                            let (first, file, title) = (first.display(), file.display(), object.title);
                            bail!("{file}: {title} is already in {first}; keep one of them");
                        }
                        objects.push(object);
                    }
                }
            }
        }
        if !skipped.is_empty() {
            notes.push(format!("these kinds are skipped: {}", some_of(&skipped)));
        }
        for mut object in objects {
            let admitted = schemas.get(&object.kind).map_or(Ok(()), |schema| schema.admit(&mut object.body));
            let warnings = admitted.and_then(|()| manifests.add(&object));
            let warnings = warnings.map_err(|errors| manifests.fault(&object.title, &errors))?;
            notes.extend(warnings.iter().map(|warning| format!("{}: {warning}", object.title)));
        }
        manifests.check_flavors()?;
        Ok(manifests)
    }

    fn add(&mut self, object: &Object) -> Result<Vec<String>, Vec<FieldError>> {
        match object.kind.as_str() {
            "Configuration" => {
                (self.settings, self.charging) = (offline::settings(&object.body)?, offline::charging(&object.body)?);
            }
            "PriorityClass" | "WorkloadPriorityClass" => self.priorities.add(&object.body)?,
            _ => {}
        }
        let Some((record, warnings)) = offline::record(&object.body)? else { return Ok(Vec::new()) };
        let name = object.key.name.clone();
        match record {
            Record::ClusterQueue(queue) => _ = self.cluster_queues.insert(name, *queue),
            Record::Cohort(cohort) => _ = self.cohorts.insert(name, cohort),
            Record::Flavor(flavor) => _ = self.flavors.insert(name, flavor),
            // Of two leases in one cohort tree the older is active, and these are applied in the order of their files.
            Record::Lease(lease) => {
                let created = Time(self.leases.len() as u64);
                self.leases.insert(name, LeaseRecord { created, ..lease });
            }
            Record::LocalQueue(queue) => _ = self.local_queues.insert(object.key.clone(), queue),
            Record::Policy(policy) => _ = self.policies.insert(name, policy),
        }
        Ok(warnings)
    }

    fn check_flavors(&self) -> anyhow::Result<()> {
        let queues = self.cluster_queues.iter().map(|(name, queue)| ("ClusterQueue", name, &queue.quotas));
        let cohorts = self.cohorts.iter().map(|(name, cohort)| ("Cohort", name, &cohort.quotas));
        for (kind, name, quotas) in queues.chain(cohorts) {
            if let Some(unknown) = quotas.keys().find(|counted| !self.flavors.contains_key(&counted.flavor)) {
                let error = unknown_name("spec.resourceGroups", "ResourceFlavor", &unknown.flavor, self.flavors.keys());
                return Err(self.fault(&format!("{kind} {name}"), &[error]));
            }
        }
        Ok(())
    }

    /// Is left until the queues that stand in for missing ones have been made.
    pub(super) fn check_references_to_queues(&self, notes: &mut Vec<String>) -> anyhow::Result<()> {
        let is_unknown = |name: &Name| !self.cluster_queues.contains_key(name);
        if let Some((key, queue)) = self.local_queues.iter().find(|(_, queue)| is_unknown(&queue.cluster_queue)) {
            let valid = self.cluster_queues.keys();
            let error = unknown_name("spec.clusterQueue", "ClusterQueue", &queue.cluster_queue, valid);
            return Err(self.fault(&format!("LocalQueue {key}"), &[error]));
        }
        for name in self.policies.keys().filter(|name| ***name != *"default" && is_unknown(name)) {
            let valid = some_of(self.cluster_queues.keys());
            notes.push(format!("QueuePolicy {name} covers no queue: name it default, or one of: {valid}"));
        }
        for (name, lease) in &self.leases {
            let errors = self.unknown_in(lease);
            if !errors.is_empty() {
                return Err(self.fault(&format!("QuotaLease {name}"), &errors));
            }
        }
        Ok(())
    }

    /// A misspelt donor or flavor would drop an exemption or a limit.
    fn unknown_in(&self, lease: &LeaseRecord) -> Vec<FieldError> {
        let (queues, flavors) = (self.cluster_queues.keys().collect(), self.flavors.keys().collect());
        let named = self.cluster_queues.values().filter_map(|queue| queue.cohort.as_ref());
        let parents = self.cohorts.values().filter_map(|cohort| cohort.parent.as_ref());
        let cohorts: BTreeSet<&Name> = self.cohorts.keys().chain(named).chain(parents).collect();
        let own = [
            ("spec.clusterQueue", "ClusterQueue", &lease.cluster_queue, &queues),
            ("spec.cohort", "Cohort", &lease.cohort, &cohorts),
        ];
        let donors = lease.weights.keys().map(|queue| ("spec.donors", "ClusterQueue", queue, &queues));
        let limits = lease.limits.keys().map(|counted| ("spec.limits", "ResourceFlavor", &counted.flavor, &flavors));
        let unknown = own.into_iter().chain(donors).chain(limits).filter(|(_, _, name, valid)| !valid.contains(name));
        unknown.map(|(field, kind, name, valid)| unknown_name(field, kind, name, valid.iter().copied())).collect()
    }

    fn fault(&self, title: &str, errors: &[FieldError]) -> anyhow::Error {
        let file = self.files.get(title).map(|file| file.display().to_string()).unwrap_or_default();
        let errors: Vec<_> = errors.iter().take(MOST_ERRORS_SHOWN).map(|error| format!("\n  {error}")).collect();
        anyhow!("{file}: {title} is not valid:{}", errors.concat())
    }
}

fn unknown_name<'a>(field: &str, kind: &str, name: &str, valid: impl Iterator<Item = &'a Name>) -> FieldError {
    FieldError::new(field, format!("there is no {kind} {}; add it, or choose from: {}", excerpt(name), some_of(valid)))
}

impl Object {
    /// `None` for an object that decides nothing in a simulation.
    fn new(mut body: Value, schemas: &BTreeMap<String, Schema>) -> Result<Option<Self>, String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (kind, api_version) = (text(&body["kind"]), text(&body["apiVersion"]));
        let (namespace, name) = (text(&body["metadata"]["namespace"]), text(&body["metadata"]["name"]));
        let group = |api_version: &str| api_version.split('/').next().unwrap_or_default().to_owned();
        let is_ours = schemas.values().any(|schema| group(&schema.api_version) == group(&api_version));
        match (kind.as_str(), schemas.get(&kind)) {
            ("Configuration", _) if group(&api_version) == CONFIGURATION_GROUP => {
                return Ok(Some(Self { key: Key::new("", ""), title: kind.clone(), kind, body }));
            }
            ("PriorityClass", _) if group(&api_version) == POD_PRIORITY_GROUP => {}
            (_, Some(schema)) if USED_KINDS.contains(&kind.as_str()) => {
                if api_version != schema.api_version {
                    let (found, served) = (excerpt(&api_version), &schema.api_version);
                    return Err(format!("{kind} {}: apiVersion is {found}; write {served}", excerpt(&name)));
                }
            }
            (_, None) if is_ours => {
                let valid = schemas.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                return Err(format!("{}: kind is {}; choose from: {valid}", excerpt(&name), excerpt(&kind)));
            }
            _ => return Ok(None),
        }
        if !fleetq_crds::selector::is_object_name(&name) {
            let rule = "write a text of lower-case letters, digits, '-' and '.'";
            return Err(format!("a {kind} has metadata.name {}; {rule}", excerpt(&name)));
        }
        // An object that was exported from a cluster is read as if it were applied anew.
        body["metadata"] = json!({"name": name});
        body.as_object_mut().map(|fields| fields.remove("status"));
        let key = Key::new(if namespace.is_empty() { "default" } else { &namespace }, name);
        let title = if kind == "LocalQueue" { format!("{kind} {key}") } else { format!("{kind} {}", key.name) };
        Ok(Some(Self { kind, key, title, body }))
    }
}
