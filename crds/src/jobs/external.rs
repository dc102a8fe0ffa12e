//! The adapter for a user's own kind. Its [`CONTEXT`] is the pod sets of its Workload, which tell the counts.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::status::{self, true_condition};
use super::{CONTEXT, Finish, Form, JobKind, Outcome, Profile, Ranks, Role, role};
use crate::raw::items;
use crate::{FieldError, selector};

static REGISTERED: RwLock<Vec<&'static dyn JobKind>> = RwLock::new(Vec::new());

#[derive(Debug)]
struct External(Profile);

/// The `apiVersion` and `kind` in a name of Kueue's `externalFrameworks`. A problem continues a sentence about the name.
pub fn split_external(name: &str) -> Result<(String, String), String> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric());
    match name.splitn(3, '.').collect::<Vec<_>>()[..] {
        [kind, version, group] if is_word(kind) && is_word(version) && selector::is_object_name(group) => {
            Ok((format!("{group}/{version}"), kind.to_owned()))
        }
        _ => Err("does not name a kind: write Kind.version.group, such as Trial.v1.example.com".to_owned()),
    }
}

/// Makes [`find`](super::find) know a kind for the life of the process, unless it does already.
pub fn register_external(name: &str) -> Result<&'static dyn JobKind, String> {
    let (api_version, kind) = split_external(name)?;
    if let Some(known) = super::find(&api_version, &kind) {
        return Ok(known);
    }
    let plural = ApiResource::from_gvk(&GroupVersionKind::gvk("", "", &kind)).plural;
    let [framework, api_version, kind, plural] = [name.to_owned(), api_version, kind, plural].map(|text| &*text.leak());
    let (form, ends) = (Form::External, ["Succeeded", "Failed"]);
    let profile = Profile { framework, api_version, kind, plural, form, ends, needs_context: true, ..Profile::USUAL };
    let adapter: &'static dyn JobKind = Box::leak(Box::new(External(profile)));
    REGISTERED.write().unwrap_or_else(PoisonError::into_inner).push(adapter);
    Ok(adapter)
}

pub(super) fn registered() -> Vec<&'static dyn JobKind> {
    REGISTERED.read().unwrap_or_else(PoisonError::into_inner).clone()
}

impl JobKind for External {
    fn profile(&self) -> &Profile {
        &self.0
    }

    /// A template belongs to the first pod set whose containers have the same names and images.
    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        let mut templates = role::templates_in(&job["spec"], "/spec");
        let mut roles = Vec::new();
        for (index, set) in items(&job[CONTEXT]).iter().enumerate() {
            let name = set["name"].as_str().unwrap_or("main");
            let Some(at) = templates.iter().position(|(_, found)| containers(found).eq(containers(&set["template"])))
            else {
                let problem = format!(
                    "no pod template here has the containers and images of its Workload's pod set {name}; make them the same"
                );
                return Err(FieldError::new("spec", problem));
            };
            let count = role::count(&job[CONTEXT], &format!("/{index}/count"), 1)?;
            roles.push(Role::new(name, templates.remove(at).0, count, Ranks::default()));
        }
        match templates.first() {
            Some((pointer, _)) => {
                Err(FieldError::new(role::field(pointer), "its Workload has no pod set for this; add one"))
            }
            None => Ok(roles),
        }
    }

    fn is_held(&self, job: &Value) -> bool {
        self.managed_by(job).is_some()
    }

    fn has_live_pods(&self, _: &Value) -> bool {
        false
    }

    /// Nothing tells, and a job must not be evicted for that.
    fn pods_ready(&self, _: &Value) -> bool {
        true
    }

    fn finish(&self, job: &Value) -> Option<Finish> {
        let status = &job["status"];
        let success = ["Complete", "Completed"].into_iter().find(|kind| true_condition(status, kind).is_some());
        let by_phase = match status["phase"].as_str() {
            Some("Succeeded" | "Completed") => Some(Outcome::Succeeded),
            Some("Failed") => Some(Outcome::Failed),
            _ => None,
        };
        status::finish(status, [success.unwrap_or("Succeeded"), "Failed"])
            .or_else(|| Some(status::finish_of(by_phase?, status)))
    }

    /// Its templates on the manager are its own controller's to edit.
    fn restore_templates(&self, _: &mut Value, _: &BTreeMap<&str, &Value>) {}
}

fn containers(template: &Value) -> impl Iterator<Item = [&Value; 2]> {
    items(&template["spec"]["containers"]).iter().map(|container| [&container["name"], &container["image"]])
}
