//! Writes to Workloads, and the live read that settles whether one or its job exists.

use fleetq_client::jobs::JobApi;
use fleetq_client::{Api, Error, Guard};
use fleetq_core::{JobRef, Key, Name, Status, WorkloadEdit, WorkloadRecord, Write, WriteResult};
use fleetq_crds::fleet::PREBUILT_ANNOTATION;
use fleetq_crds::jobs::{self, Form};
use fleetq_crds::kueue::{GROUP_WORKLOAD_ANNOTATION, Workload, WorkloadSpec};
use fleetq_crds::kueue::{IN_USE_FINALIZER, JOB_UID_LABEL, OWNER_GVK_ANNOTATION, OWNER_NAME_ANNOTATION};
use futures::TryFutureExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::{Found, Writers, Writing, at_once, send};
use crate::merge::{difference, guarded};
use crate::records::jobs::{is_prebuilt, metadata, objects_of};
use crate::records::workloads::{follow_pods, follow_priority, owner_annotation};
use crate::records::{Salvaged, status};

impl Writers<'_> {
    pub(crate) fn workload(&self, key: Key, edit: WorkloadEdit) -> Writing {
        let api = self.cluster.client.api::<Workload>(Some(&key.namespace));
        let writing = match edit {
            WorkloadEdit::Create => self.create(&key, api),
            WorkloadEdit::Verify(job) => Some(self.verify(&key, api, job)),
            WorkloadEdit::Delete => self.delete(&key, api),
            WorkloadEdit::Update if self.store.job(&key).is_some_and(|(kind, job)| is_prebuilt(kind, &job)) => self
                .patch(&key, api, |workload| {
                    workload.annotations_mut().insert(PREBUILT_ANNOTATION.to_owned(), "true".to_owned());
                    self.tie(&key, workload)
                }),
            WorkloadEdit::Update => self.patch(&key, api, |workload| self.follow_job(&key, &mut workload.spec, true)),
            WorkloadEdit::Reprioritise => {
                self.patch(&key, api, |workload| self.follow_job(&key, &mut workload.spec, false))
            }
            WorkloadEdit::Deactivate => self.patch(&key, api, |workload| {
                workload.spec.active = false;
                Some(())
            }),
            WorkloadEdit::RemoveFinalizer => self.patch(&key, api, |workload| {
                workload.finalizers_mut().retain(|finalizer| finalizer != IN_USE_FINALIZER);
                Some(())
            }),
            WorkloadEdit::SetStatus(new) => self.set_status(&key, api, &new),
        };
        writing.unwrap_or_else(|| at_once(key, Write::Workload, WriteResult::Conflict))
    }

    fn create(&self, key: &Key, api: Api) -> Option<Writing> {
        let mut workload = Workload::new(&key.name, WorkloadSpec::default());
        self.follow_job(key, &mut workload.spec, true)?;
        self.tie(key, &mut workload)?;
        Some(send(key.clone(), Write::Workload, "create the job's Workload", None, async move {
            let stored = match api.create(&workload).await {
                Err(error) if error.is_already_exists() => api.get(&workload.name_any()).await?,
                answer => Some(answer?),
            };
            Ok(stored.map(Found::Workload).into_iter().collect())
        }))
    }

    /// Makes it the Workload of the job with this key.
    fn tie(&self, key: &Key, workload: &mut Workload) -> Option<()> {
        let (id, (kind, job)) = (&self.core.job(key)?.id, self.store.job(key)?);
        let copied = self.cluster.jobs.copied_labels.iter();
        let copied =
            copied.filter_map(|label| Some((label.clone(), job["metadata"]["labels"][label].as_str()?.to_owned())));
        workload.labels_mut().extend(copied.chain([(JOB_UID_LABEL.to_owned(), id.uid.to_string())]));
        let remembered = [(OWNER_GVK_ANNOTATION, owner_annotation(id)), (OWNER_NAME_ANNOTATION, id.name.to_string())];
        workload.annotations_mut().extend(remembered.map(|(key, value)| (key.to_owned(), value)));
        if !workload.finalizers().iter().any(|finalizer| finalizer == IN_USE_FINALIZER) {
            workload.finalizers_mut().push(IN_USE_FINALIZER.to_owned());
        }
        let is_group = kind.profile().form == Form::PodGroup;
        if is_group {
            workload.annotations_mut().insert(GROUP_WORKLOAD_ANNOTATION.to_owned(), "true".to_owned());
        }
        for owner in objects_of(kind, &job) {
            workload.owner_references_mut().retain(|known| known.uid != metadata(owner, "uid"));
            workload.owner_references_mut().push(OwnerReference {
                api_version: id.api_version.to_string(),
                kind: if is_group { "Pod".to_owned() } else { id.kind.to_string() },
                name: metadata(owner, "name").to_owned(),
                uid: metadata(owner, "uid").to_owned(),
                controller: (!is_group).then_some(true),
                block_owner_deletion: (!is_group).then_some(true),
            });
        }
        Some(())
    }

    /// Copies the priority, if its class is another, and with `whole` the queue, the pod sets and the time limit.
    fn follow_job(&self, key: &Key, spec: &mut WorkloadSpec, whole: bool) -> Option<()> {
        let outline = &self.core.job(key)?.outline;
        follow_priority(spec, outline, self.classes)?;
        if whole {
            let (kind, job) = self.store.job(key)?;
            follow_pods(spec, outline, kind, &job)?;
        }
        Some(())
    }

    fn set_status(&self, key: &Key, api: Api, new: &Status) -> Option<Writing> {
        let (record, workload) = (self.core.workload(key)?, self.store.workload(key)?);
        let status = status::written(&workload, new, record.pod_sets.as_deref().unwrap_or_default(), self.now);
        if workload.status.as_ref() == Some(&status) {
            return Some(at_once(key.clone(), Write::Workload, WriteResult::Done));
        }
        if record.unreadable {
            return self.patch(key, api, |workload| {
                workload.status = Some(status);
                Some(())
            });
        }
        // Replacing a status costs the API server less than patching it, and it takes nothing else from the body.
        let (api_version, name) = (Workload::api_version(&()), key.name.clone());
        let whole =
            json!({"apiVersion": api_version, "kind": "Workload", "metadata": {"name": name}, "status": status});
        let body = guarded(whole, record.version);
        Some(update(key, &record, async move { api.replace_status(&name, &body).await }))
    }

    fn patch(&self, key: &Key, api: Api, change: impl FnOnce(&mut Workload) -> Option<()>) -> Option<Writing> {
        let (record, mut workload) = (self.core.workload(key)?, self.store.workload(key)?);
        let before = json!(workload);
        change(&mut workload)?;
        let Some(patch) = difference(&before, &json!(workload)) else {
            return Some(at_once(key.clone(), Write::Workload, WriteResult::Done));
        };
        let (is_status, body, name) = (patch.get("status").is_some(), guarded(patch, record.version), key.name.clone());
        Some(update(key, &record, async move {
            if is_status { api.merge_status(&name, &body).await } else { api.merge(&name, &body).await }
        }))
    }

    fn delete(&self, key: &Key, api: Api) -> Option<Writing> {
        let (guard, name) =
            (Guard { uid: Some(self.core.workload(key)?.uid.to_string()), resource_version: None }, key.name.clone());
        let deleting = async move { api.delete(&name, &guard).await.map(|()| Vec::new()) };
        Some(send(key.clone(), Write::Workload, "delete the Workload of a job that is gone", None, deleting))
    }

    fn verify(&self, key: &Key, api: Api, job: Option<JobRef>) -> Writing {
        let (name, known): (Name, Option<Name>) =
            (key.name.clone(), self.core.workload(key).map(|known| known.uid.clone()));
        let job = job.and_then(|job| {
            let kind = jobs::find(&job.api_version, &job.kind)?;
            Some((JobApi::new(&self.cluster.client, kind, &key.namespace), kind, job))
        });
        let cluster = self.cluster.clone();
        send(key.clone(), Write::Workload, "read the job and its Workload", None, async move {
            let stored: Option<Box<Salvaged>> = api.get(&name).await?;
            let live_uid = stored.as_ref().and_then(|live| live.workload.metadata.uid.as_deref());
            let mut found: Vec<Found> =
                known.filter(|uid| Some(&**uid) != live_uid).map(Found::WorkloadGone).into_iter().collect();
            found.extend(stored.map(Found::Workload));
            if let Some((api, kind, id)) = job {
                let live = api
                    .get(&id.name)
                    .await?
                    .filter(|job| metadata(job, "uid") == &*id.uid && cluster.queues(kind, job));
                found.push(live.map_or(Found::JobGone(id.uid), |job| Found::Job(kind, job)));
            }
            Ok(found)
        })
    }
}

fn update(
    key: &Key,
    known: &WorkloadRecord,
    request: impl Future<Output = Result<Box<Salvaged>, Error>> + Send + 'static,
) -> Writing {
    let (gone, updating) = (Found::WorkloadGone(known.uid.clone()), request.map_ok(|new| vec![Found::Workload(new)]));
    send(key.clone(), Write::Workload, "update the job's Workload", Some(gone), updating)
}
