//! The objects that a job refers to by name, and what follows from them for the job.

use std::collections::{BTreeMap, BTreeSet};

use fleetq_crds::{
    excerpt,
    kueue::{MULTIKUEUE_CONTROLLER, QUEUE_LABEL},
};

/// The most valid names that a warning lists.
const MAX_NAMES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    LocalQueue,
    ClusterQueue,
    AdmissionCheck,
    WorkloadPriorityClass,
    PriorityClass,
    Topology,
}

/// Objects by kind, namespace (empty but for LocalQueues) and name.
///
/// Of each it keeps the names in its spec that matter here: a LocalQueue's ClusterQueue, a ClusterQueue's checks, a
/// check's controller, a Topology's levels.
#[derive(Debug, Default)]
pub(super) struct Directory(BTreeMap<(Kind, String), BTreeMap<String, Vec<String>>>);

/// The names in a job.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct References {
    pub(super) namespace: String,
    pub(super) queue: Option<String>,
    pub(super) workload_class: Option<String>,
    pub(super) pod_classes: BTreeSet<String>,
    pub(super) topology_levels: BTreeSet<String>,
}

/// Where the jobs of a queue run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Workers,
    Here,
    /// The queue or one of its checks does not exist yet.
    Unknown {
        any_dispatch_check: bool,
    },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Findings {
    /// `None` if no queue was looked up.
    pub(super) route: Option<Route>,
    /// A warning for each name that leads nowhere.
    pub(super) missing: Vec<String>,
}

impl Directory {
    pub(super) fn insert(&mut self, kind: Kind, namespace: &str, name: &str, links: Vec<String>) {
        self.0.entry((kind, namespace.to_owned())).or_default().insert(name.to_owned(), links);
    }

    pub(super) fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        let key = (kind, namespace.to_owned());
        if let Some(objects) = self.0.get_mut(&key) {
            objects.remove(name);
            if objects.is_empty() {
                self.0.remove(&key);
            }
        }
    }

    pub(super) fn forget(&mut self, kind: Kind) {
        self.0.retain(|(known, _), _| *known != kind);
    }

    pub(super) fn links(&self, kind: Kind, namespace: &str, name: &str) -> Option<&[String]> {
        self.0.get(&(kind, namespace.to_owned()))?.get(name).map(Vec::as_slice)
    }

    fn all(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = (&String, &Vec<String>)> {
        self.0.get(&(kind, namespace.to_owned())).into_iter().flatten()
    }

    pub(super) fn findings(&self, references: &References) -> Findings {
        let mut missing = Vec::new();
        let route = references.queue.as_ref().map(|queue| {
            self.route(&references.namespace, queue, &mut missing).unwrap_or_else(|| {
                let any_dispatch_check = self.all(Kind::AdmissionCheck, "").any(|(_, links)| dispatches(links));
                Route::Unknown { any_dispatch_check }
            })
        });

        let workload_class = references.workload_class.iter().map(|name| (Kind::WorkloadPriorityClass, name));
        for (kind, name) in workload_class.chain(references.pod_classes.iter().map(|name| (Kind::PriorityClass, name)))
        {
            if self.links(kind, "", name).is_none() {
                missing.push(format!("{kind:?} {} does not exist; {}", excerpt(name), self.valid_names(kind, "")));
            }
        }

        for level in &references.topology_levels {
            let levels: BTreeSet<&String> = self.all(Kind::Topology, "").flat_map(|(_, levels)| levels).collect();
            if !levels.contains(level) {
                missing.push(format!("no Topology has the level {}; {}", excerpt(level), choices(levels.into_iter())));
            }
        }
        Findings { route, missing }
    }

    fn route(&self, namespace: &str, queue: &str, missing: &mut Vec<String>) -> Option<Route> {
        let Some(links) = self.links(Kind::LocalQueue, namespace, queue) else {
            let (is_unnamed, queue, valid) =
                (queue.is_empty(), excerpt(queue), self.valid_names(Kind::LocalQueue, namespace));
            missing.push(if is_unnamed {
                format!("the job has no label {QUEUE_LABEL}, so it waits; {valid}")
            } else {
                format!("LocalQueue {queue} does not exist in namespace {namespace}, so the job waits; {valid}")
            });
            return None;
        };
        let cluster_queue = links.first().map_or("", String::as_str);
        let Some(checks) = self.links(Kind::ClusterQueue, "", cluster_queue) else {
            let (name, valid) = (excerpt(cluster_queue), self.valid_names(Kind::ClusterQueue, ""));
            missing
                .push(format!("ClusterQueue {name} of LocalQueue {queue} does not exist, so the job waits; {valid}"));
            return None;
        };
        let controllers = || checks.iter().map(|check| self.links(Kind::AdmissionCheck, "", check));
        if controllers().flatten().any(dispatches) {
            return Some(Route::Workers);
        }
        let Some(absent) = checks.iter().find(|check| self.links(Kind::AdmissionCheck, "", check).is_none()) else {
            return Some(Route::Here);
        };
        missing
            .push(format!("AdmissionCheck {absent} of ClusterQueue {cluster_queue} does not exist, so the job waits"));
        None
    }

    fn valid_names(&self, kind: Kind, namespace: &str) -> String {
        choices(self.all(kind, namespace).map(|(name, _)| name))
    }
}

fn dispatches(check_links: &[String]) -> bool {
    check_links == [MULTIKUEUE_CONTROLLER]
}

pub(super) fn choices<'a>(mut names: impl Iterator<Item = &'a String>) -> String {
    let listed: Vec<&str> = names.by_ref().take(MAX_NAMES).map(String::as_str).collect();
    match (listed.is_empty(), names.count()) {
        (true, _) => "there are none yet".to_owned(),
        (false, 0) => format!("valid names: {}", listed.join(", ")),
        (false, more) => format!("valid names: {} and {more} more", listed.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn directory() -> Directory {
        let objects: [(Kind, &str, &str, &[&str]); 12] = [
            (Kind::LocalQueue, "team", "gpu", &["fleet"]),
            (Kind::LocalQueue, "team", "cpu", &["local"]),
            (Kind::LocalQueue, "odd", "dangling", &["gone"]),
            (Kind::LocalQueue, "odd", "early", &["early"]),
            (Kind::ClusterQueue, "", "fleet", &["absent", "budget", "dispatch"]),
            (Kind::ClusterQueue, "", "local", &["budget"]),
            (Kind::ClusterQueue, "", "early", &["absent"]),
            (Kind::AdmissionCheck, "", "dispatch", &[MULTIKUEUE_CONTROLLER]),
            (Kind::AdmissionCheck, "", "budget", &["example.com/budget"]),
            (Kind::WorkloadPriorityClass, "", "high", &[]),
            (Kind::Topology, "", "a", &["block", "rack"]),
            (Kind::Topology, "", "b", &["rack"]),
        ];
        let mut directory = Directory::default();
        for (kind, namespace, name, links) in objects {
            directory.insert(kind, namespace, name, links.iter().map(|link| (*link).to_owned()).collect());
        }
        directory
    }

    fn queue(namespace: &str, name: &str) -> References {
        References { namespace: namespace.to_owned(), queue: Some(name.to_owned()), ..References::default() }
    }

    #[test]
    fn a_queue_dispatches_if_one_of_its_checks_does() {
        let findings = |name| directory().findings(&queue("team", name));
        assert_eq!(findings("gpu"), Findings { route: Some(Route::Workers), missing: vec![] });
        assert_eq!(findings("cpu"), Findings { route: Some(Route::Here), missing: vec![] });
    }

    #[test]
    fn a_broken_chain_is_named_and_leaves_the_route_unknown() {
        let cases = [
            (
                queue("team", "gpus"),
                r#""gpus" does not exist in namespace team, so the job waits; valid names: cpu, gpu"#,
            ),
            (queue("new", "gpu"), "there are none yet"),
            (queue("odd", "dangling"), "valid names: early, fleet, local"),
            (queue("odd", "early"), "AdmissionCheck absent of ClusterQueue early does not exist, so the job waits"),
        ];
        let mut directory = directory();
        for (references, ending) in &cases {
            let findings = directory.findings(references);
            assert_eq!(findings.route, Some(Route::Unknown { any_dispatch_check: true }));
            assert!(findings.missing[0].ends_with(ending), "{findings:?}");
        }
        directory.remove(Kind::AdmissionCheck, "", "dispatch");
        assert_eq!(directory.findings(&cases[0].0).route, Some(Route::Unknown { any_dispatch_check: false }));
    }

    #[test]
    fn missing_classes_and_levels_come_with_the_valid_ones() {
        let references = References {
            workload_class: Some("hihg".to_owned()),
            pod_classes: ["high".to_owned()].into(),
            topology_levels: ["rack".to_owned(), "row".to_owned()].into(),
            ..References::default()
        };
        let expected = [
            r#"WorkloadPriorityClass "hihg" does not exist; valid names: high"#,
            r#"PriorityClass "high" does not exist; there are none yet"#,
            r#"no Topology has the level "row"; valid names: block, rack"#,
        ];
        assert_eq!(directory().findings(&references).missing, expected);
    }

    #[test]
    fn a_long_list_of_names_is_cut() {
        let names: Vec<String> = (0..1000).map(|number| number.to_string()).collect();
        assert_eq!(choices(names.iter()), "valid names: 0, 1, 2, 3, 4, 5, 6, 7 and 992 more");
    }
}
