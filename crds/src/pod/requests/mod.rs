//! What the pod made from a template will request, once the API server has filled in its defaults.

mod charging;

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{core::v1::LimitRange, node::v1::RuntimeClass},
    apimachinery::pkg::api::resource::Quantity as ApiQuantity,
};

pub use self::charging::{Charging, Transformation};
use super::needs::{Container, PodNeeds, Quantities, Resources};
use crate::{Amounts, FieldError, Quantity, QuantityError, excerpt, quantity::amount_of};

/// Thousandths by resource. Kubernetes adds in these and rounds the total once.
///
/// Each term is below 2^73, so no pod has enough containers to overflow a sum.
type Tally<'a> = BTreeMap<&'a str, u128>;

/// What the pod's namespace and RuntimeClass add to a pod that does not say otherwise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Defaults {
    container_requests: BTreeMap<String, Result<u128, FieldError>>,
    overhead: BTreeMap<String, Result<u128, FieldError>>,
}

impl Defaults {
    /// Where LimitRanges disagree Kubernetes may apply any of them, so the largest request is assumed.
    pub fn new<'a>(
        limit_ranges: impl IntoIterator<Item = &'a LimitRange>,
        runtime_class: Option<&RuntimeClass>,
    ) -> Self {
        let mut defaults = Self::default();
        for range in limit_ranges {
            let items = range.spec.iter().flat_map(|spec| &spec.limits).filter(|item| item.type_ == "Container");
            for item in items {
                // Each of these stands in for the next, so the last one that names a resource decides.
                let fallbacks = [&item.min, &item.max, &item.default, &item.default_request];
                for (resource, quantity) in fallbacks.into_iter().flatten().flatten().collect::<BTreeMap<_, _>>() {
                    let request = read_default("LimitRange", range.metadata.name.as_deref(), resource, quantity);
                    let known = defaults.container_requests.entry(resource.clone()).or_insert(Ok(0));
                    *known = known.clone().and_then(|known| Ok(known.max(request?)));
                }
            }
        }
        if let Some(class) = runtime_class {
            for (resource, quantity) in class.overhead.iter().flat_map(|overhead| overhead.pod_fixed.iter().flatten()) {
                let amount = read_default("RuntimeClass", class.metadata.name.as_deref(), resource, quantity);
                defaults.overhead.insert(resource.clone(), amount);
            }
        }
        defaults
    }
}

impl PodNeeds {
    /// What kube-scheduler sets aside for one such pod. It has no zero amounts, and never `pods`.
    pub fn requests(&self, defaults: &Defaults) -> Result<Amounts, FieldError> {
        let mut total = self.container_requests(defaults)?;

        let pod_level = own_requests(&self.resources).map_err(|error| error.under("spec"))?;
        for (resource, amount) in pod_level {
            let is_huge_pages = resource.starts_with("hugepages-");
            let is_request = self.resources.requests.contains_key(resource);
            // A pod-level limit on cpu or memory stands in for the request only if no container has one.
            if is_huge_pages
                || (matches!(resource, "cpu" | "memory") && (is_request || !self.containers_name(resource)))
            {
                total.insert(resource, amount);
            }
        }

        let mut overhead = read(&self.overhead, "spec.overhead")?;
        if overhead.is_empty() {
            fill(&mut overhead, &defaults.overhead)?;
        }
        add(&mut total, &overhead);

        total.retain(|resource, amount| *amount > 0 && *resource != "pods");
        total.into_iter().map(|(resource, sum)| Ok((resource.to_owned(), whole_amount(resource, sum)?))).collect()
    }

    /// The most that the containers request at any one time.
    fn container_requests<'a>(&'a self, defaults: &'a Defaults) -> Result<Tally<'a>, FieldError> {
        let requests_of = |list: &str, index: usize, container: &'a Container| {
            // Limits become requests when the pod is decoded, which is before any LimitRange is applied.
            let mut requests =
                own_requests(&container.resources).map_err(|error| error.under(&format!("spec.{list}[{index}]")))?;
            fill(&mut requests, &defaults.container_requests).map(|()| requests)
        };
        let (mut running, mut peak) = (Tally::new(), Tally::new());
        for (index, container) in self.init_containers.iter().enumerate() {
            let requests = requests_of("initContainers", index, container)?;
            if container.is_sidecar() {
                add(&mut running, &requests);
                continue;
            }
            for (resource, amount) in requests {
                raise(&mut peak, resource, amount + running.get(resource).unwrap_or(&0));
            }
        }
        for (index, container) in self.containers.iter().enumerate() {
            add(&mut running, &requests_of("containers", index, container)?);
        }
        for (resource, amount) in running {
            raise(&mut peak, resource, amount);
        }
        Ok(peak)
    }

    fn containers_name(&self, resource: &str) -> bool {
        let mut all = self.containers.iter().chain(&self.init_containers).map(|container| &container.resources);
        all.any(|resources| resources.requests.contains_key(resource) || resources.limits.contains_key(resource))
    }
}

/// The requests, with limits in place of missing ones.
fn own_requests(resources: &Resources) -> Result<Tally<'_>, FieldError> {
    let mut requests = read(&resources.requests, "resources.requests")?;
    for (resource, limit) in &resources.limits {
        if !requests.contains_key(resource.as_str()) {
            requests.insert(resource, read_one(resource, limit, "resources.limits")?);
        }
    }
    Ok(requests)
}

fn read<'a>(quantities: &'a Quantities, field: &str) -> Result<Tally<'a>, FieldError> {
    quantities
        .iter()
        .map(|(resource, quantity)| Ok((resource.as_str(), read_one(resource, quantity, field)?)))
        .collect()
}

fn read_one(resource: &str, quantity: &Quantity, field: &str) -> Result<u128, FieldError> {
    let countable = quantity.thousandths().and_then(|amount| amount_of(resource, amount).map(|_| amount));
    countable.map_err(|error| {
        FieldError::new(format!("{field}[{resource}]"), format!("{} {error}", excerpt(quantity.as_str())))
    })
}

fn read_default(kind: &str, name: Option<&str>, resource: &str, quantity: &ApiQuantity) -> Result<u128, FieldError> {
    read_one(resource, &Quantity::from(quantity.0.as_str()), "").map_err(|error| {
        let name = name.unwrap_or_default();
        FieldError::new("spec", format!("gets its {resource} from {kind} {name}, where {}", error.problem))
    })
}

fn whole_amount(resource: &str, sum: u128) -> Result<i64, FieldError> {
    amount_of(resource, sum).map_err(|error: QuantityError| {
        FieldError::new("spec.containers", format!("the sum of the pod's requests for {resource} {error}"))
    })
}

fn fill<'a>(tally: &mut Tally<'a>, defaults: &'a BTreeMap<String, Result<u128, FieldError>>) -> Result<(), FieldError> {
    for (resource, amount) in defaults {
        if !tally.contains_key(resource.as_str()) {
            tally.insert(resource, amount.clone()?);
        }
    }
    Ok(())
}

fn add<'a>(tally: &mut Tally<'a>, more: &Tally<'a>) {
    for (resource, amount) in more {
        *tally.entry(resource).or_default() += amount;
    }
}

fn raise<'a>(tally: &mut Tally<'a>, resource: &'a str, amount: u128) {
    let known = tally.entry(resource).or_default();
    *known = amount.max(*known);
}

#[cfg(test)]
mod tests;
