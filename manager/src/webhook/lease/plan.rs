//! Answers a dry run of a lease that carries a job, with the leader's plan for that job.

use fleetq_client::{Client, Error};
use fleetq_crds::{
    FieldError, excerpt,
    fleet::QuotaLease,
    jobs::{self, JobKind},
    kueue::{ClusterQueue, LocalQueue, QUEUE_LABEL},
};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use serde_json::Value;

use super::{annotation_field, submission::read_spec};
use crate::{
    inquiry::{Question, Reply},
    plan::{JOB_ANNOTATION, LeasePlan, MAX_JOB_BYTES, PLAN_ANNOTATION},
    records::{self, jobs::metadata},
    webhook::{
        directory::Findings,
        job::{Submission, annotation, set_annotation},
        lookup::LIVE_DEADLINE,
        review::Request,
        server::Sources,
    },
};

/// The API server's limit for the keys and values of one object's annotations. It is checked after we have answered.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub(in crate::webhook) async fn review(request: &Request, sources: &Sources) -> Value {
    let Some(text) = annotation(&request.object, JOB_ANNOTATION).filter(|_| request.dry_run) else {
        return request.allow(None, Vec::new());
    };
    let ((kind, job), spec) = match read_job(text).and_then(|job| Ok((job, read_spec(&request.object)?))) {
        Ok(read) => read,
        Err(faults) => return request.refuse_as_invalid(&faults),
    };
    let submission = Submission { kind, old: None, new: &job };
    let references = submission.references(metadata(&job, "namespace"));
    let queue = spec.cluster_queue.clone();
    let name = [metadata(&request.object, "name"), "planned"].into_iter().find(|name| !name.is_empty());
    let lease = QuotaLease::new(name.unwrap_or_default(), spec);

    let planning = async {
        match submission.decide(&Findings::default()) {
            Ok(accepted) => sources.leader.ask(Box::new(Question::Plan { lease, job: accepted.job })).await,
            Err(faults) => {
                let faults = fleetq_core::some_of(faults.iter().map(ToString::to_string));
                Reply::Plan(LeasePlan::obstructed(&format!("It would be refused: {faults}")))
            }
        }
    };
    let checking = tokio::time::timeout(LIVE_DEADLINE, way_in(&sources.client, &job, &queue));
    let (reply, way_in, findings) = tokio::join!(planning, checking, sources.lookup.find(&references));
    // Those that it would get if it were submitted.
    let mut warnings = submission.decide(&findings.unwrap_or_default()).map(|it| it.warnings).unwrap_or_default();
    match way_in {
        Ok(Ok(doubts)) => warnings.extend(doubts),
        _ => warnings.push("the job's LocalQueue and namespace could not be checked".to_owned()),
    }
    match reply {
        Reply::Plan(plan) => match with_plan(&request.object, plan) {
            Ok(lease) => request.allow(Some(&lease), warnings),
            Err(error) => request.refuse(413, "RequestEntityTooLarge", &format!("cannot return the plan: {error:#}")),
        },
        Reply::Unavailable(why) => request.refuse(503, "ServiceUnavailable", &format!("{why}; ask again in a moment")),
        _ => request.refuse(500, "InternalError", "the leading manager answered another question"),
    }
}

pub(super) fn read_job(text: &str) -> Result<(&'static dyn JobKind, Value), Vec<FieldError>> {
    let fault = |problem: String| vec![FieldError::new(annotation_field(JOB_ANNOTATION), problem)];
    if text.len() > MAX_JOB_BYTES {
        return Err(fault(format!("the job has {} bytes and the most is {MAX_JOB_BYTES}: shorten it", text.len())));
    }
    let job: Value = serde_json::from_str(text).map_err(|error| fault(format!("write a job as JSON: {error}")))?;
    let [api_version, kind] = ["apiVersion", "kind"].map(|field| job[field].as_str().unwrap_or_default());
    let Some(kind) = jobs::find(api_version, kind) else {
        let (kind, api_version) = (excerpt(kind), excerpt(api_version));
        return Err(fault(format!("fleetq does not queue the kind {kind} of {api_version}: give a batch/v1 Job")));
    };
    if metadata(&job, "namespace").is_empty() {
        return Err(fault("the job has no metadata.namespace: name one".to_owned()));
    }
    Ok((kind, job))
}

pub(super) fn with_plan(asking: &Value, plan: LeasePlan) -> anyhow::Result<Value> {
    let mut lease = asking.clone();
    set_annotation(&mut lease, JOB_ANNOTATION, None);
    set_annotation(&mut lease, PLAN_ANNOTATION, Some(""));
    let others = lease["metadata"]["annotations"].as_object().into_iter().flatten();
    let used: usize = others.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    set_annotation(&mut lease, PLAN_ANNOTATION, Some(&plan.packed(MAX_ANNOTATION_BYTES.saturating_sub(used))?));
    Ok(lease)
}

/// The plan takes the job to be in the lease's queue. These are the reasons why it would not be.
async fn way_in(client: &Client, job: &Value, heroes: &str) -> Result<Vec<String>, Error> {
    let (namespace, label) = (metadata(job, "namespace"), job["metadata"]["labels"][QUEUE_LABEL].as_str());
    let local: Option<LocalQueue> = client.api::<LocalQueue>(Some(namespace)).get(label.unwrap_or_default()).await?;
    let mut doubts = Vec::new();
    if local.is_none_or(|local| local.spec.cluster_queue.as_deref() != Some(heroes)) {
        doubts.push(format!(
            "the plan holds only once the job's label {QUEUE_LABEL} names a LocalQueue of ClusterQueue {}",
            excerpt(heroes)
        ));
    }
    let Some(queue) = client.api::<ClusterQueue>(None).get::<ClusterQueue>(heroes).await? else { return Ok(doubts) };
    let home: Option<Namespace> = client.api::<Namespace>(None).get(namespace).await?;
    let admitted = queue.spec.namespace_selector.as_ref().map(records::selector);
    if !home.zip(admitted).is_some_and(|(home, admitted)| admitted.matches(&records::labels(home.labels()))) {
        let (namespace, heroes) = (excerpt(namespace), excerpt(heroes));
        doubts.push(format!(
            "the plan holds only once the namespace {namespace} matches the namespaceSelector of ClusterQueue {heroes}"
        ));
    }
    Ok(doubts)
}
