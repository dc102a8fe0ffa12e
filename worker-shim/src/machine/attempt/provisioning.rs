//! An attempt whose nodes come from the cluster's autoscaler: its ProvisioningRequest, from filing to withdrawal.
//!
//! The request is read and not watched, since its CRD may be missing and few attempts wait at a time. The manager
//! keeps the time, and chooses the nodes.

use fleetq_crds::fleet::{
    ASSIGNMENT_LABEL, Assignment, AssignmentSpec, PROVISIONING_FAILED, Provisioned, Provisioning,
};
use fleetq_crds::selector::is_label_value;
use kube::Resource;
use serde_json::{Value, json};

use super::edits::overlay;
use super::plan::Plan;
use super::start::Halt;
use super::verdict::Verdict;
use super::{Attempt, Stage};
use crate::machine::turn::{Retry, Turn};
use crate::machine::{Action, CallError, Fault, Millis, ProvisionCall};
use crate::records::{REQUEST_API_VERSION, REQUEST_KIND, RequestStatus};

const CONSUME_ANNOTATION: &str = "autoscaling.x-k8s.io/consume-provisioning-request";
const CLASS_ANNOTATION: &str = "autoscaling.x-k8s.io/provisioning-class-name";
/// The autoscaler was not asked, so this says nothing of what it could provide.
const CANNOT_PROVISION: &str = "CannotProvision";

const SHORTEST_READ_GAP: Millis = 250;
/// The cluster autoscaler itself looks this often.
const LONGEST_READ_GAP: Millis = 10_000;
/// After this many, the garbage collector is left to remove the request with its Assignment.
const MAX_DELETE_FAILURES: u32 = 5;

#[derive(Debug, Default)]
pub(super) struct Filing {
    in_flight: Option<Purpose>,
    retry: Retry,
    /// What the last filing or read gave. The inner `None` is a request that is gone.
    last: Option<Result<Option<RequestStatus>, CallError>>,
    /// Whether `last` comes from a read.
    is_read: bool,
    first_reply: Option<Millis>,
    next_read: Millis,
    is_withdrawn: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Purpose {
    File,
    Read,
    Withdraw,
}

/// Lets the pods of a set use the nodes that were asked for under this name.
pub(super) fn consume(template: &mut Value, pod_set: &str, spec: &AssignmentSpec, name: &str) {
    let Some(request) = spec.provisioning.as_ref().filter(|it| it.pod_sets.iter().any(|set| set == pod_set)) else {
        return;
    };
    let annotations = json!({CONSUME_ANNOTATION: name, CLASS_ANNOTATION: request.class_name});
    overlay(template, json!({"metadata": {"annotations": annotations}}));
    if !request.node_selector.is_empty() {
        overlay(template, json!({"spec": {"nodeSelector": request.node_selector}}));
    }
}

impl Attempt {
    pub(super) fn awaited_request(&self) -> Option<&Provisioning> {
        self.spec.provisioning.as_ref().filter(|_| self.is_on_hold())
    }

    pub(in crate::machine) fn provision_replied(
        &mut self,
        result: Result<Option<RequestStatus>, CallError>,
        now: Millis,
    ) {
        let filing = &mut self.filing;
        let Some(purpose) = filing.in_flight.take() else { return };
        filing.retry.record(result.is_ok(), now);
        let waited = now - *filing.first_reply.get_or_insert(now);
        filing.next_read = now + (waited / 8).clamp(SHORTEST_READ_GAP, LONGEST_READ_GAP);
        match (purpose, result) {
            (Purpose::Withdraw, result) => {
                filing.is_withdrawn = result.is_ok() || filing.retry.failures >= MAX_DELETE_FAILURES;
            }
            (_, Err(error)) if !error.fault.is_refusal() && error.fault != Fault::NotFound => {}
            (_, result) => (filing.last, filing.is_read) = (Some(result), purpose == Purpose::Read),
        }
    }

    fn call_autoscaler(&mut self, purpose: Purpose, turn: &mut Turn, call: impl FnOnce(&Self) -> ProvisionCall) {
        if self.filing.in_flight.is_none() && turn.reached(self.filing.retry.at) {
            self.filing.in_flight = Some(purpose);
            let (attempt, namespace) = (self.name.clone(), self.key.namespace.clone());
            turn.act(Action::Provision { attempt, namespace, call: call(self) });
        }
    }

    /// The last of the checks on hold, so that no node is bought for a job that could not start.
    pub(super) fn file_request(&mut self, plan: &Plan, turn: &mut Turn) -> Result<(), Halt> {
        let Some(request) = self.awaited_request().filter(|_| self.filing.last.is_none()).cloned() else {
            return self.judge_request().map(drop).map_err(Halt::from);
        };
        self.call_autoscaler(Purpose::File, turn, |attempt| attempt.papers(&request, plan));
        Err(Halt::Wait)
    }

    fn papers(&self, request: &Provisioning, plan: &Plan) -> ProvisionCall {
        let owner = json!({
            "apiVersion": Assignment::api_version(&()), "kind": Assignment::kind(&()),
            "name": self.name, "uid": self.uid, "controller": true,
        });
        let metadata =
            |name: &str| json!({"name": name, "labels": {ASSIGNMENT_LABEL: self.name}, "ownerReferences": [owner]});
        let (mut templates, mut pod_sets) = (Vec::new(), Vec::new());
        for set in plan.pod_sets.iter().filter(|set| request.pod_sets.contains(&set.need.name)) {
            let (name, mut pod) = (format!("{}-{}", self.name, templates.len()), set.pod());
            pod["spec"].as_object_mut().map(|spec| spec.remove("schedulingGates"));
            let own = json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
            let template = json!({"metadata": own, "spec": pod["spec"]});
            templates.push(
                json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": metadata(&name), "template": template}),
            );
            pod_sets.push(json!({"count": set.need.count, "podTemplateRef": {"name": name}}));
        }
        let spec =
            json!({"provisioningClassName": request.class_name, "parameters": request.parameters, "podSets": pod_sets});
        let request = json!({"apiVersion": REQUEST_API_VERSION, "kind": REQUEST_KIND, "metadata": metadata(&self.name), "spec": spec});
        ProvisionCall::File { templates, request }
    }

    /// Reads on after `Provisioned`, since a booking expires.
    pub(super) fn follow_autoscaler(&mut self, turn: &mut Turn) -> Result<(), Verdict> {
        if self.stage == Stage::Held && self.awaited_request().is_some() {
            self.judge_request()?;
            if turn.reached(self.filing.next_read) {
                self.call_autoscaler(Purpose::Read, turn, |_| ProvisionCall::Read);
            }
        }
        Ok(())
    }

    /// What an earlier shim has reported stands until this one has read the request.
    pub(super) fn provisioned(&self) -> Option<Provisioned> {
        if self.filing.is_read { self.judge_request().ok()? } else { self.report.stored.provisioned.clone() }
    }

    fn judge_request(&self) -> Result<Option<Provisioned>, Verdict> {
        let Some((request, last)) = self.awaited_request().zip(self.filing.last.as_ref()) else { return Ok(None) };
        let subject = format!("{REQUEST_KIND} {}/{}", self.key.namespace, self.name);
        let failed = |problem: String| Verdict::refused(PROVISIONING_FAILED, format!("{subject} {problem}"));
        let status = match last {
            Ok(Some(RequestStatus { ending: Some(ending), .. })) => return Err(failed(format!("ended as {ending}"))),
            Ok(Some(status)) if status.is_provisioned => status,
            Ok(Some(_)) => return Ok(None),
            Ok(None) => return Err(failed("was deleted".to_owned())),
            Err(CallError { fault: Fault::NotFound, .. }) => {
                let message = format!(
                    "this cluster does not serve {REQUEST_KIND} in {REQUEST_API_VERSION}; install the autoscaler's CRD, \
                     or take autoscaling out of the WorkerPolicy"
                );
                return Err(Verdict::refused(CANNOT_PROVISION, message));
            }
            Err(CallError { message, .. }) => {
                let mend = "check the shim's rights and the ProvisioningRequestConfig";
                let message = format!("the shim cannot file or read the job's {REQUEST_KIND}: {message}; {mend}");
                return Err(Verdict::refused(CANNOT_PROVISION, message));
            }
        };
        let mut provisioned = Provisioned::default();
        for (label, detail) in &request.selector_details {
            let value = status.details.get(detail).filter(|value| is_label_value(value)).ok_or_else(|| {
                let mend = "correct podSetUpdates in the ProvisioningRequestConfig";
                failed(format!("has no label value under {detail} in status.provisioningClassDetails; {mend}"))
            })?;
            provisioned.node_selector.insert(label.clone(), value.clone());
        }
        Ok(Some(provisioned))
    }

    /// An Assignment may be kept long after its end, or its manager may be away.
    pub(super) fn withdraw_request(&mut self, turn: &mut Turn) {
        let is_over = self.ending.as_ref().is_some_and(|ending| ending.settled);
        if is_over && self.spec.provisioning.is_some() && !self.filing.is_withdrawn {
            self.call_autoscaler(Purpose::Withdraw, turn, |_| ProvisionCall::Delete);
        }
    }
}
