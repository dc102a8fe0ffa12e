//! A pod template within a job, and how its pods are numbered.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::JobPodSet;
use crate::{FieldError, excerpt, pod, selector};

/// The limit of a Workload's schema.
const MOST_POD_SETS: usize = 18;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Role {
    /// The name of its pod set.
    pub name: String,
    /// Where the template is, as a JSON pointer.
    pub pointer: String,
    pub count: u32,
    pub ranks: Ranks,
}

/// The pod labels that tell a pod's place in its pod set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ranks {
    pub label: Option<&'static str>,
    /// The lowest value of `label`.
    pub first: u32,
    /// If the pods come in equal groups, each numbered from `first`: the label that numbers those, and how many they are.
    pub groups: Option<(&'static str, u32)>,
}

impl Ranks {
    pub(super) const fn by(label: &'static str) -> Self {
        Self { label: Some(label), first: 0, groups: None }
    }

    pub(super) fn in_groups(self, label: &'static str, count: u32) -> Self {
        Self { groups: Some((label, count)), ..self }
    }

    /// The place of a pod in a set of `count`.
    pub fn of(self, count: u32, pod_labels: &BTreeMap<String, String>) -> Option<u32> {
        let number = |label: &str| pod_labels.get(label)?.parse::<u32>().ok();
        let own = number(self.label?)?.checked_sub(self.first)?;
        let Some((label, groups)) = self.groups else { return Some(own) };
        number(label)?.checked_mul(count.checked_div(groups)?)?.checked_add(own)
    }
}

impl Role {
    pub(super) fn new(name: &str, pointer: impl Into<String>, count: u32, ranks: Ranks) -> Self {
        Self { name: name.to_lowercase(), pointer: pointer.into(), count, ranks }
    }

    /// Its pointer as Kubernetes writes a path.
    pub fn field(&self) -> String {
        field(&self.pointer)
    }
}

pub(super) fn field(pointer: &str) -> String {
    let step = |step: &str| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
    pointer.split('/').skip(1).map(step).collect::<String>().trim_start_matches('.').to_owned()
}

/// The count at `pointer`, or `default` if there is none.
pub(super) fn count(job: &Value, pointer: &str, default: u32) -> Result<u32, FieldError> {
    let Some(value) = job.pointer(pointer).filter(|value| !value.is_null()) else { return Ok(default) };
    let count = value.as_i64().and_then(|count| u32::try_from(i32::try_from(count).ok()?).ok());
    count.ok_or_else(|| FieldError::new(field(pointer), format!("write a whole number from 0 to {}", i32::MAX)))
}

/// `groups` times `size`, where `pointer` is that of the number of groups.
pub(super) fn product(groups: u32, size: u32, pointer: &str) -> Result<u32, FieldError> {
    let pods = groups.checked_mul(size).filter(|pods| i32::try_from(*pods).is_ok());
    pods.ok_or_else(|| FieldError::new(field(pointer), format!("this makes over {} pods; ask for fewer", i32::MAX)))
}

/// How many pods the Job whose spec is at `pointer` runs at once.
pub(super) fn pods_at_once(job: &Value, pointer: &str) -> Result<u32, FieldError> {
    let parallelism = count(job, &format!("{pointer}/parallelism"), 1)?;
    Ok(count(job, &format!("{pointer}/completions"), parallelism)?.min(parallelism))
}

/// Each pod template under a value, with its pointer. The JSON parser has limited the depth.
pub(super) fn templates_in<'a>(value: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
    let under =
        |step: &str, inner| templates_in(inner, &format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1")));
    match value {
        _ if value["spec"]["containers"].is_array() => vec![(pointer.to_owned(), value)],
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| under(key, field)).collect(),
        Value::Array(list) => list.iter().enumerate().flat_map(|(at, item)| under(&at.to_string(), item)).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn pod_sets(job: &Value, roles: &[Role]) -> Result<Vec<JobPodSet>, FieldError> {
    if !(1..=MOST_POD_SETS).contains(&roles.len()) {
        let problem = format!("the job has {} pod templates; give it 1 to {MOST_POD_SETS}", roles.len());
        return Err(FieldError::new("spec", problem));
    }
    let mut names = BTreeSet::new();
    let pod_set = |role: &Role| {
        let fault = |problem: String| Err(FieldError::new(role.field(), problem));
        let Some(found) = job.pointer(&role.pointer).filter(|template| template["spec"].is_object()) else {
            return fault("there is no pod template here; add one".to_owned());
        };
        let name = excerpt(&role.name);
        if !selector::is_object_name(&role.name) || role.name.len() > 63 || role.name.contains('.') {
            return fault(format!("{name} cannot name its pods; use up to 63 letters, digits and '-'"));
        }
        if !names.insert(role.name.clone()) {
            return fault(format!("other pods of the job are named {name} too; choose another name"));
        }
        let mut template = json!({"spec": found["spec"]});
        for map in ["labels", "annotations"].into_iter().filter(|map| found["metadata"][map].is_object()) {
            template["metadata"][map] = found["metadata"][map].clone();
        }
        pod::set_admission_gate(&mut template, false);
        pod::collapse_variables(&mut template);
        quote_fractions(&mut template);
        Ok(JobPodSet { name: role.name.clone(), count: role.count, min_count: None, ranks: role.ranks, template })
    };
    roles.iter().map(pod_set).collect()
}

/// Only a quantity can be a fraction in a pod. A kind without a schema lets `cpu: 0.5` in, and Kueue's Workload does not.
fn quote_fractions(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => *value = number.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(quote_fractions),
        Value::Object(fields) => fields.values_mut().for_each(quote_fractions),
        _ => {}
    }
}

pub(super) fn edit_templates(job: &mut Value, roles: &[Role], edit: &mut dyn FnMut(&str, &mut Value)) {
    for role in roles {
        if let Some(template) = job.pointer_mut(&role.pointer) {
            edit(&role.name, template);
        }
    }
}
