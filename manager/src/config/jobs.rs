//! Which objects are queued.

use std::collections::BTreeMap;

use fleetq_crds::jobs::{self, Form, JobKind};
use fleetq_crds::{FieldError, excerpt, selector};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::{Value, json};

use super::at;

const SELECTOR: &str = "managedJobsNamespaceSelector";

/// A kind that Kueue queues and that has no adapter here.
#[derive(Debug, PartialEq, Eq)]
pub struct OtherKind {
    pub framework: &'static str,
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// What to do about it.
    pub mend: &'static str,
}

/// Its pods are queued, each by itself.
pub const DEPLOYMENT: OtherKind =
    OtherKind { framework: "deployment", api_version: "apps/v1", kind: "Deployment", plural: "deployments", mend: "" };

pub const UNSUPPORTED: [OtherKind; 4] = [
    OtherKind {
        framework: "statefulset",
        api_version: "apps/v1",
        kind: "StatefulSet",
        plural: "statefulsets",
        mend: "submit a LeaderWorkerSet, or wrap it in an AppWrapper",
    },
    OtherKind {
        framework: "ray.io/raycluster",
        api_version: "ray.io/v1",
        kind: "RayCluster",
        plural: "rayclusters",
        mend: "submit a RayJob, or wrap it in an AppWrapper",
    },
    OtherKind {
        framework: "ray.io/rayservice",
        api_version: "ray.io/v1",
        kind: "RayService",
        plural: "rayservices",
        mend: "wrap it in an AppWrapper",
    },
    OtherKind {
        framework: "sparkoperator.k8s.io/sparkapplication",
        api_version: "sparkoperator.k8s.io/v1beta2",
        kind: "SparkApplication",
        plural: "sparkapplications",
        mend: "create it on a worker, without the label",
    },
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobRules {
    /// `None` stands for all.
    frameworks: Option<Vec<String>>,
    /// By `apiVersion` and `kind`: users' own kinds, and whether their jobs go to workers.
    external: BTreeMap<(String, String), bool>,
    /// Whether a job that names no queue is held back.
    pub manages_all: bool,
    /// A valid label selector, or null.
    namespaces: Value,
    /// The labels that a Workload gets from its job.
    pub copied_labels: Vec<String>,
}

impl JobRules {
    /// Registers the users' own kinds that go to workers.
    pub(super) fn read(config: &Value) -> Result<Self, FieldError> {
        let list = |path| at(config, path).as_array().into_iter().flatten();
        let texts = |path| list(path).filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>();
        let mut external = BTreeMap::new();
        for (path, travels) in [("integrations.externalFrameworks", false), ("multiKueue.externalFrameworks", true)] {
            for (index, entry) in list(path).enumerate() {
                let name = entry.as_str().or(entry["name"].as_str()).unwrap_or_default();
                let fault = |problem: String| {
                    FieldError::new(format!("{path}[{index}]"), format!("{} {problem}", excerpt(name)))
                };
                let (api_version, kind) = jobs::split_external(name).map_err(fault)?;
                if let Some(known) =
                    jobs::find(&api_version, &kind).filter(|known| known.profile().form != Form::External)
                {
                    return Err(fault(format!(
                        "is built in: list {} in integrations.frameworks instead",
                        known.framework()
                    )));
                }
                if travels {
                    jobs::register_external(name).map_err(fault)?;
                }
                external.insert((api_version, kind), travels);
            }
        }
        let namespaces = at(config, SELECTOR).clone();
        let parsed = Option::<LabelSelector>::deserialize(&namespaces)
            .map_err(|error| FieldError::new(SELECTOR, error.to_string()))?;
        selector::validate(&parsed.unwrap_or_default(), SELECTOR)?;
        Ok(Self {
            frameworks: Some(texts("integrations.frameworks")).filter(|listed| !listed.is_empty()),
            external,
            manages_all: at(config, "manageJobsWithoutQueueName") == true,
            namespaces,
            copied_labels: texts("integrations.labelKeysToCopy"),
        })
    }

    pub(super) fn warning(&self) -> Option<String> {
        let listed = UNSUPPORTED.iter().filter(|other| self.frameworks.is_some() && self.lists(other.framework));
        let listed = listed.map(|other| other.framework).collect::<Vec<_>>().join(", ");
        let instead = "such an object is refused if it has the queue label";
        (!listed.is_empty()).then(|| format!("integrations.frameworks has no effect for {listed}: {instead}"))
    }

    /// As in Kueue, a Deployment needs its pods to be queued.
    pub fn lists(&self, framework: &str) -> bool {
        let names = |listed: &String| listed == framework || framework == "pod" && listed == DEPLOYMENT.framework;
        self.frameworks.as_ref().is_none_or(|all| all.iter().any(names))
    }

    /// The kinds that are queued, users' own among them.
    pub fn kinds(&self) -> Vec<&'static dyn JobKind> {
        let travelling = self.external.iter().filter(|(_, travels)| **travels);
        let own = travelling.filter_map(|((api_version, kind), _)| jobs::find(api_version, kind));
        jobs::ALL.iter().copied().filter(|kind| self.lists(kind.framework())).chain(own).collect()
    }

    pub fn is_external(&self, api_version: &str, kind: &str) -> bool {
        self.external.contains_key(&(api_version.to_owned(), kind.to_owned()))
    }

    /// Whether an object of this kind may be queued with what it controls.
    pub fn is_parent(&self, api_version: &str, kind: &str) -> bool {
        let is_queued = |known: &dyn JobKind| !known.profile().form.is_pods() && self.lists(known.framework());
        self.is_external(api_version, kind) || jobs::find(api_version, kind).is_some_and(is_queued)
    }

    /// The namespaces whose jobs are queued. Those in `kube-system` and the manager's own never are, so that the queue
    /// cannot keep itself from starting.
    pub fn namespace_selector(&self, own_namespace: &str) -> Value {
        let mut selector = json!(LabelSelector::deserialize(&self.namespaces).unwrap_or_default());
        selector.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| *value != json!({})));
        let mut expressions = selector["matchExpressions"].as_array().cloned().unwrap_or_default();
        for expression in expressions.iter_mut().filter_map(Value::as_object_mut) {
            expression.retain(|_, value| *value != json!([]));
        }
        let unqueued = ["kube-system", own_namespace];
        expressions.push(json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": unqueued}));
        selector["matchExpressions"] = expressions.into();
        selector
    }

    /// Whether the configured selector matches a namespace with these labels. `None` if there is no such selector.
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> Option<bool> {
        Some(selector::matches(&Option::<LabelSelector>::deserialize(&self.namespaces).ok()??, labels))
    }
}
