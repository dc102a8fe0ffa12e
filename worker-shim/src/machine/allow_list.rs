//! What a worker's administrator lets managers run.

use std::collections::BTreeSet;

use fleetq_crds::jobs::{self, JobKind};

use crate::records::JobKey;

#[derive(Clone, Debug)]
pub struct AllowList {
    pub kinds: Vec<&'static dyn JobKind>,
    pub namespaces: NamespaceRule,
    /// Whether an allowed namespace is created for the first job that needs it.
    pub creates_namespaces: bool,
}

#[derive(Clone, Debug)]
pub enum NamespaceRule {
    Only(BTreeSet<String>),
    AllBut(BTreeSet<String>),
}

impl AllowList {
    /// Every known kind, everywhere but in `kube-system` and the shim's own namespace.
    pub fn standard(own_namespace: &str) -> Self {
        let closed = ["kube-system", own_namespace].map(str::to_owned);
        Self { kinds: jobs::ALL.to_vec(), namespaces: NamespaceRule::AllBut(closed.into()), creates_namespaces: false }
    }

    /// Says why the job may not run here, if it may not.
    pub(super) fn objection(&self, job: &JobKey) -> Option<String> {
        let JobKey { api_version, kind, namespace, .. } = job;
        let known = jobs::find(api_version, kind).map(JobKind::framework);
        if !self.kinds.iter().any(|allowed| Some(allowed.framework()) == known) {
            let Some(name) = known else {
                let (group, version) = api_version.split_once('/').unwrap_or_default();
                let mend = format!("upgrade it, or add {kind}.{version}.{group} to --external-kinds");
                return Some(format!("the shim does not know the kind {api_version} {kind}; {mend}"));
            };
            return Some(format!("{api_version} {kind} is not allowed here; add {name} to --allow-kinds"));
        }
        let allowed = match &self.namespaces {
            NamespaceRule::Only(open) => open.contains(namespace),
            NamespaceRule::AllBut(closed) => !closed.contains(namespace),
        };
        (!allowed).then(|| {
            format!(
                "namespace {namespace} is closed to jobs here; use another, or change the shim's --allow-namespaces \
                 or --deny-namespaces"
            )
        })
    }
}
