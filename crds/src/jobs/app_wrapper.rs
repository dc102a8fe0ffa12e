//! The adapter for AppWrapper, whose components are whole objects of other kinds.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::status::{self, true_condition};
use super::{Finish, JobKind, Outcome, Profile, Ranks, Role, copy, ray, role};
use crate::FieldError;
use crate::raw::{items, object_at, remove_keys};

const DEPLOYED: &str = "ResourcesDeployed";
/// What the operator adds to a component's pods.
const INFOS: &str = "podSetInfos";
/// The operator's webhook on each cluster names the creator in these, and lets nobody change them.
const CREATOR_LABELS: [&str; 2] = ["workload.codeflare.dev/user", "workload.codeflare.dev/userid"];
/// Leaves room for a dash and two digits.
const LONGEST_STEM: usize = 60;

#[derive(Debug)]
pub(super) struct AppWrapper;

impl JobKind for AppWrapper {
    fn profile(&self) -> &Profile {
        &Profile {
            framework: "workload.codeflare.dev/appwrapper",
            api_version: "workload.codeflare.dev/v1beta2",
            kind: "AppWrapper",
            plural: "appwrappers",
            own_controller: "workload.codeflare.dev/appwrapper-controller",
            ..Profile::USUAL
        }
    }

    fn roles(&self, job: &Value) -> Result<Vec<Role>, FieldError> {
        let name = job["metadata"]["name"].as_str().filter(|name| !name.is_empty()).unwrap_or("pods").replace('.', "-");
        let stem = &name[..name.floor_char_boundary(LONGEST_STEM)];
        let mut roles = Vec::new();
        for (index, component) in components(job).iter().enumerate() {
            let path = format!("/spec/components/{index}");
            let own = of_component(component).map_err(|fault| fault.under(&role::field(&path)))?;
            let mut templates = role::templates_in(&component["template"], "/template").into_iter();
            if let Some((pointer, _)) = templates.find(|(at, _)| own.iter().all(|role| role.pointer != *at)) {
                let problem = "these pods would have neither quota nor nodes; list them in the component's podSets";
                return Err(FieldError::new(role::field(&(path + &pointer)), problem));
            }
            for role in own {
                roles.push(Role {
                    name: format!("{stem}-{}", roles.len()),
                    pointer: path.clone() + &role.pointer,
                    ..role
                });
            }
        }
        if roles.is_empty() {
            return Err(FieldError::new(
                "spec.components",
                "no pods can be found here; list them in a component's podSets",
            ));
        }
        Ok(roles)
    }

    /// The operator lets no component change.
    fn settle_edits(&self, stored: &Value, edited: &mut Value) {
        for (index, component) in components(stored).iter().enumerate() {
            let Some(own) = edited.pointer_mut(&format!("/spec/components/{index}")) else { continue };
            let info = |role: &Role| {
                let places = [
                    ("metadata", "labels"),
                    ("metadata", "annotations"),
                    ("spec", "nodeSelector"),
                    ("spec", "tolerations"),
                ];
                let found = |(part, field): (&str, &str)| {
                    Some((field.to_owned(), own.pointer(&format!("{}/{part}/{field}", role.pointer))?.clone()))
                };
                Value::Object(places.into_iter().filter_map(found).collect::<Map<_, _>>())
            };
            let infos: Vec<Value> = of_component(component).unwrap_or_default().iter().map(info).collect();
            if own != component {
                own.clone_from(component);
                object_at(own, &[]).insert(INFOS.to_owned(), infos.into());
            }
        }
    }

    fn restore_templates(&self, job: &mut Value, _: &BTreeMap<&str, &Value>) {
        for component in job.pointer_mut("/spec/components").and_then(Value::as_array_mut).into_iter().flatten() {
            object_at(component, &[]).remove(INFOS);
        }
    }

    fn brings<'a>(&self, job: &'a Value) -> Vec<(&'a str, &'a str)> {
        let objects = components(job).iter().map(|component| &component["template"]);
        objects.filter_map(|object| object["kind"].as_str().zip(object["metadata"]["name"].as_str())).collect()
    }

    fn copy_for_worker(&self, job: &Value) -> Value {
        let mut copy = copy::for_worker(self, job);
        remove_keys(&mut copy, "/metadata", "labels", &CREATOR_LABELS);
        copy
    }

    fn has_live_pods(&self, job: &Value) -> bool {
        ["QuotaReserved", DEPLOYED].iter().any(|kind| true_condition(&job["status"], kind).is_some())
    }

    fn pods_ready(&self, job: &Value) -> bool {
        true_condition(&job["status"], "PodsReady").is_some()
    }

    fn finish(&self, job: &Value) -> Option<Finish> {
        let status = &job["status"];
        let outcome = match status["phase"].as_str()? {
            "Succeeded" => Outcome::Succeeded,
            "Failed" if true_condition(status, DEPLOYED).is_none() => Outcome::Failed,
            _ => return None,
        };
        Some(status::finish_of(outcome, true_condition(status, "Unhealthy").unwrap_or(&Value::Null)))
    }

    fn conclude(&self, status: &mut Value, outcome: Outcome, message: &str, now: Timestamp) {
        object_at(status, &[]).insert("phase".to_owned(), json!(format!("{outcome:?}")));
        if outcome == Outcome::Failed {
            status::conclude(status, [DEPLOYED, "Unhealthy"], outcome, message, now);
        }
    }

    fn idle_status(&self) -> Value {
        json!({"phase": "Suspended"})
    }
}

fn components(job: &Value) -> &[Value] {
    items(&job["spec"]["components"])
}

/// Those that it declares, or else those of its object's kind. Pointers start at the component.
fn of_component(component: &Value) -> Result<Vec<Role>, FieldError> {
    let object = &component["template"];
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let found = match (text("kind"), super::find(text("apiVersion"), text("kind"))) {
        ("Deployment" | "StatefulSet", _) => role::count(object, "/spec/replicas", 1)
            .map(|count| vec![Role::new("", "/spec/template", count, Ranks::default())]),
        ("RayCluster", _) => ray::cluster_roles(object, "/spec"),
        ("AppWrapper", _) | (_, None) => Ok(Vec::new()),
        (_, Some(kind)) => kind.roles(object),
    };
    let within = |role: Role| Role { pointer: format!("/template{}", role.pointer), ..role };
    let found = found.map(|roles| roles.into_iter().map(within).collect::<Vec<_>>());
    let declared = items(&component["podSets"]);
    if declared.is_empty() {
        let mut roles = found.map_err(|fault| fault.under("template"))?;
        roles.retain(|role| component.pointer(&role.pointer).is_some());
        return Ok(roles);
    }
    let found = found.unwrap_or_default();
    let role = |(index, set): (usize, &Value)| {
        let steps = set["path"].as_str().unwrap_or_default().replace(['.', '['], "/").replace(']', "");
        let (pointer, count) = (format!("/{steps}"), role::count(component, &format!("/podSets/{index}/replicas"), 1)?);
        let same = found.iter().find(|role| role.pointer == pointer && role.count == count);
        Ok(Role::new("", pointer.as_str(), count, same.map(|role| role.ranks).unwrap_or_default()))
    };
    declared.iter().enumerate().map(role).collect()
}
