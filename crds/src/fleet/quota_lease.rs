//! One queue's right, for a stated time, to the nominal quota of others.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kueue::schema::{atomic, conditions, keyed, object_name, rule, rule_at};
use crate::{FieldError, Quantity, QuantityError, excerpt, selector};

/// On a QuotaLease: the user who created it. The manager's webhook writes it, and undoes any change.
pub const CREATED_BY_ANNOTATION: &str = "fleetq.dev/created-by";
/// On a QuotaLease: the user who last changed its spec, if anyone has. It is kept like [`CREATED_BY_ANNOTATION`].
pub const CHANGED_BY_ANNOTATION: &str = "fleetq.dev/changed-by";

/// Lets the jobs of one ClusterQueue into the nominal quota of a cohort's other members.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "fleetq.dev", version = "v1alpha1", kind = "QuotaLease", derive = "Default", derive = "PartialEq")]
#[kube(status = "QuotaLeaseStatus")]
#[kube(doc = "Lets the jobs of one ClusterQueue into the nominal quota of a cohort's other members, until a set time.")]
#[kube(printcolumn = r#"{"name":"Queue","type":"string","jsonPath":".spec.clusterQueue"}"#)]
#[kube(printcolumn = r#"{"name":"Cohort","type":"string","jsonPath":".spec.cohort"}"#)]
#[kube(printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#)]
#[kube(printcolumn = r#"{"name":"Taken","type":"string","jsonPath":".status.summary"}"#)]
// A column of type `date` shows an age, which a time in the future does not have.
#[kube(printcolumn = r#"{"name":"Until","type":"string","jsonPath":".spec.notAfter"}"#)]
#[kube(
    printcolumn = r#"{"name":"Creator","type":"string","jsonPath":".metadata.annotations.fleetq\\.dev/created-by"}"#
)]
#[kube(printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason","priority":1}"#)]
#[kube(printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule_at(
    ".notAfter",
    "!has(self.notBefore) || self.notBefore < self.notAfter",
    "the lease ends before it begins: write a time after notBefore, or remove notBefore",
))]
pub struct QuotaLeaseSpec {
    /// Every job of this ClusterQueue is a hero while the lease is active.
    #[schemars(transform = object_name, transform = rule("self == oldSelf", IMMUTABLE))]
    pub cluster_queue: String,
    /// The quota comes from this cohort and all below it. The ClusterQueue must be among them.
    #[schemars(transform = object_name, transform = rule("self == oldSelf", IMMUTABLE))]
    pub cohort: String,
    /// Why the quota is needed, in one line. The donors see it.
    #[schemars(length(min = 1, max = QuotaLeaseSpec::LONGEST_REASON))]
    pub reason: String,
    /// When it begins. At once if omitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    /// When it ends. The donors may then take their quota back.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(required)]
    pub not_after: Option<Time>,
    /// The most that its heroes together may take. What is not listed has no limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = QuotaLeaseSpec::MOST_LIMITS), transform = keyed(&["flavor", "resource"]))]
    pub limits: Vec<LeaseLimit>,
    /// How the loss is spread. A ClusterQueue that is not listed weighs 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = QuotaLeaseSpec::MOST_DONORS), transform = keyed(&["clusterQueue"]))]
    pub donors: Vec<LeaseDonor>,
}

const IMMUTABLE: &str = "cannot be changed: end this lease, and create another";

/// The most that may be taken of one resource in one flavor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeaseLimit {
    /// The name of the ResourceFlavor.
    #[schemars(transform = object_name)]
    pub flavor: String,
    #[schemars(length(min = 1, max = 317))]
    pub resource: String,
    pub quantity: Quantity,
}

/// One ClusterQueue's part in the loss.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeaseDonor {
    #[schemars(transform = object_name)]
    pub cluster_queue: String,
    /// It gives in proportion to this times its nominal quota. 0 exempts it. It is rounded up to thousandths.
    pub weight: Quantity,
}

/// Whether the lease is in force, and what it has taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuotaLeaseStatus {
    /// `Active` says whether it is in force, or why not. `fleetq.dev/Warning` names what is doubtful about it.
    #[schemars(schema_with = "conditions")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The reason of the `Active` condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The user who created it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_by: Option<String>,
    /// The first of the jobs that hold or have claimed quota under it, each as `namespace/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = QuotaLeaseStatus::MOST_HEROES), transform = atomic)]
    pub heroes: Vec<String>,
    /// What its heroes hold of each donor's quota.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = QuotaLeaseStatus::MOST_TAKEN), transform = atomic)]
    pub taken: Vec<TakenQuota>,
    /// `taken`, in a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

/// An amount of one donor's nominal quota. The donor is a ClusterQueue, or a Cohort with quota of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TakenQuota {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_queue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cohort: Option<String>,
    pub flavor: String,
    pub resource: String,
    pub quantity: Quantity,
}

impl QuotaLeaseStatus {
    pub const MOST_HEROES: usize = 100;
    pub const MOST_TAKEN: usize = 2048;
}

impl QuotaLeaseSpec {
    /// In characters.
    pub const LONGEST_REASON: usize = 256;
    pub const MOST_LIMITS: usize = 64;
    pub const MOST_DONORS: usize = 1024;

    /// All that is wrong with it, whatever queues exist. The schema refuses only some of it.
    pub fn faults(&self) -> Vec<FieldError> {
        let mut faults = Vec::new();
        let mut add = |field: &str, problem: String| faults.push(FieldError::new(field, problem).under("spec"));
        if self.cluster_queue.is_empty() {
            add("clusterQueue", "is missing: name the ClusterQueue of the hero jobs".to_owned());
        }
        if self.cohort.is_empty() {
            add("cohort", "is missing: name the cohort whose quota they may take".to_owned());
        }
        if self.reason.trim().is_empty() {
            add("reason", "is missing: tell the donors why their quota is needed".to_owned());
        } else if self.reason.chars().count() > Self::LONGEST_REASON || self.reason.contains(char::is_control) {
            add("reason", format!("write one line of plain text, of at most {} characters", Self::LONGEST_REASON));
        }
        match (&self.not_before, &self.not_after) {
            (_, None) => {
                add("notAfter", "is missing, but a lease must end: write a time such as 2027-01-11T08:00:00Z".into());
            }
            (Some(Time(start)), Some(Time(end))) if end <= start => {
                add(
                    "notAfter",
                    format!("{end} is not after notBefore, {start}: write a later end or an earlier start"),
                );
            }
            _ => {}
        }
        self.check_limits(&mut add);
        self.check_donors(&mut add);
        faults
    }

    fn check_limits(&self, add: &mut impl FnMut(&str, String)) {
        if self.limits.len() > Self::MOST_LIMITS {
            return add("limits", format!("has {} entries: keep at most {}", self.limits.len(), Self::MOST_LIMITS));
        }
        let mut seen = BTreeSet::new();
        for (index, LeaseLimit { flavor, resource, quantity }) in self.limits.iter().enumerate() {
            if !selector::is_label_key(resource) {
                let problem = format!("{} is not a resource: write one such as nvidia.com/gpu", excerpt(resource));
                add(&format!("limits[{index}].resource"), problem);
            }
            if let Err(error) = quantity.amount(resource) {
                add(&format!("limits[{index}].quantity"), format!("{} {error}", excerpt(quantity.as_str())));
            }
            if !seen.insert((flavor, resource)) {
                let problem = format!("{} in {} already has a limit: keep one", excerpt(resource), excerpt(flavor));
                add(&format!("limits[{index}]"), problem);
            }
        }
    }

    fn check_donors(&self, add: &mut impl FnMut(&str, String)) {
        if self.donors.len() > Self::MOST_DONORS {
            return add("donors", format!("has {} entries: keep at most {}", self.donors.len(), Self::MOST_DONORS));
        }
        let mut seen = BTreeSet::new();
        for (index, donor) in self.donors.iter().enumerate() {
            let (field, queue) = (format!("donors[{index}].clusterQueue"), excerpt(&donor.cluster_queue));
            if donor.cluster_queue == self.cluster_queue {
                add(&field, format!("{queue} is the heroes' own queue, so it is no donor: remove the entry"));
            } else if !seen.insert(&donor.cluster_queue) {
                add(&field, format!("{queue} already has a weight: keep one"));
            }
            let problem = match donor.thousandths() {
                Ok(_) => continue,
                Err(QuantityError::Negative) => "is negative: write 0 to exempt the queue, or more",
                Err(QuantityError::Malformed) => {
                    "is not a number: write one such as 2 or 0.5, or 0 to exempt the queue"
                }
                Err(QuantityError::TooLarge) => "is too large: only the ratios count, so scale all weights down",
            };
            add(&format!("donors[{index}].weight"), format!("{} {problem}", excerpt(donor.weight.as_str())));
        }
    }
}

impl LeaseDonor {
    /// Its weight, times a thousand.
    pub fn thousandths(&self) -> Result<i64, QuantityError> {
        self.weight.amount("cpu")
    }
}
