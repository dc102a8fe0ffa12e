//! The calls on a ProvisioningRequest and its PodTemplates.

use fleetq_client::{Client, Error, Guard};
use k8s_openapi::api::core::v1::PodTemplate;
use kube::core::{ApiResource, GroupVersionKind};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::machine::ProvisionCall;
use crate::records::{REQUEST_API_VERSION, REQUEST_KIND, RequestStatus};

pub(super) async fn call(
    client: &Client,
    namespace: &str,
    name: &str,
    call: ProvisionCall,
) -> Result<Option<RequestStatus>, Error> {
    let (group, version) = REQUEST_API_VERSION.split_once('/').unwrap_or_default();
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, REQUEST_KIND));
    let requests = client.api_of(&resource, Some(namespace));
    match call {
        ProvisionCall::File { templates, request } => {
            let pod_templates = client.api::<PodTemplate>(Some(namespace));
            // An autoscaler fails a request whose templates are missing.
            for (api, object) in
                templates.iter().map(|template| (&pod_templates, template)).chain([(&requests, &request)])
            {
                match api.metadata_only().create::<IgnoredAny>(object).await {
                    Err(error) if !error.is_already_exists() => return Err(error),
                    _ => {}
                }
            }
            Ok(Some(RequestStatus::default()))
        }
        ProvisionCall::Read => Ok(requests.get::<Value>(name).await?.as_ref().map(RequestStatus::read)),
        ProvisionCall::Delete => requests.delete(name, &Guard::default()).await.map(|()| None),
    }
}
