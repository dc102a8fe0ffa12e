//! What makes a struct one of Kueue's kinds, and their CRDs.
//!
//! kube's derive does not fit: it requires `spec`, which Kueue's kinds may omit, and makes optional fields nullable.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Resource;
use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::{
    AdmissionCheck, ClusterQueue, Cohort, GROUP, LocalQueue, MultiKueueCluster, MultiKueueConfig,
    ProvisioningRequestConfig, ResourceFlavor, Topology, VERSION, Workload, WorkloadPriorityClass, schema, v1beta1,
};

/// Implements `Resource` and `Serialize` for a struct with `metadata`, one required field and at most one optional.
macro_rules! kind {
    ($kind:ident, $plural:literal, $scope:ident, $required:ident: $type:ty $(, $optional:ident)?) => {
        impl $kind {
            /// An object with this name and no other metadata.
            pub fn new(name: &str, $required: $type) -> Self {
                let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
                Self { metadata, $required, $($optional: None)? }
            }
        }

        impl kube::Resource for $kind {
            type DynamicType = ();
            type Scope = kube::core::$scope;

            fn kind((): &()) -> std::borrow::Cow<'_, str> {
                stringify!($kind).into()
            }

            fn group((): &()) -> std::borrow::Cow<'_, str> {
                super::GROUP.into()
            }

            fn version((): &()) -> std::borrow::Cow<'_, str> {
                super::VERSION.into()
            }

            fn plural((): &()) -> std::borrow::Cow<'_, str> {
                $plural.into()
            }

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }

        impl serde::Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let mut object = serializer.serialize_map(None)?;
                object.serialize_entry("apiVersion", &<Self as kube::Resource>::api_version(&()))?;
                object.serialize_entry("kind", stringify!($kind))?;
                object.serialize_entry("metadata", &self.metadata)?;
                object.serialize_entry(stringify!($required), &self.$required)?;
                $(if let Some(value) = &self.$optional {
                    object.serialize_entry(stringify!($optional), value)?;
                })?
                object.end()
            }
        }
    };
}
pub(super) use kind;

/// The CRDs of all of Kueue's kinds.
pub(crate) fn definitions() -> Vec<CustomResourceDefinition> {
    let condition = |name: &str| format!(".status.conditions[?(@.type=='{name}')].status");
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let pending = column("Pending Workloads", "integer", ".status.pendingWorkloads");
    let admitted = column("Admitted Workloads", "integer", ".status.admittedWorkloads");
    let reserved_in = ".status.admission.clusterQueue";

    let cluster_queue = json!({"additionalPrinterColumns": [
        column("Cohort", "string", ".spec.cohortName"),
        wide(column("Strategy", "string", ".spec.queueingStrategy")),
        pending,
        wide(admitted.clone()),
    ]});
    let local_queue = json!({"additionalPrinterColumns": [column("ClusterQueue", "string", ".spec.clusterQueue"), pending, admitted]});
    let cluster = json!({"additionalPrinterColumns": [column("Connected", "string", &condition("Active")), age]});
    let priority_class = json!({"additionalPrinterColumns": [column("Value", "integer", ".value")]});
    let workload = json!({
        "additionalPrinterColumns": [
            column("Queue", "string", ".spec.queueName"),
            column("Reserved in", "string", reserved_in),
            column("Admitted", "string", &condition("Admitted")),
            column("Finished", "string", &condition("Finished")),
            age,
        ],
        "selectableFields": [{"jsonPath": reserved_in}],
    });
    vec![
        define::<AdmissionCheck>("Cluster", &["ac"], json!({})),
        define::<ClusterQueue>("Cluster", &["cq"], cluster_queue),
        define::<Cohort>("Cluster", &["co"], json!({})),
        define::<LocalQueue>("Namespaced", &["queue", "queues", "lq"], local_queue),
        define::<MultiKueueCluster>("Cluster", &["mkc"], cluster),
        define::<MultiKueueConfig>("Cluster", &["mkconf"], json!({})),
        define::<ProvisioningRequestConfig>("Cluster", &["prc"], json!({})),
        define::<ResourceFlavor>("Cluster", &["flavor", "flavors", "rf"], json!({})),
        define::<Topology>("Cluster", &["topo"], json!({})),
        define::<WorkloadPriorityClass>("Cluster", &["wpc"], priority_class),
        define::<Workload>("Namespaced", &["kwl", "kueueworkload", "kueueworkloads"], workload),
    ]
}

fn column(name: &str, type_: &str, path: &str) -> Value {
    json!({"name": name, "type": type_, "jsonPath": path})
}

/// Shows a column only with `-o wide`.
fn wide(mut column: Value) -> Value {
    column["priority"] = json!(1);
    column
}

/// `version` holds what the stored version has besides its name, schema and subresources.
fn define<K>(scope: &str, short_names: &[&str], mut version: Value) -> CustomResourceDefinition
where
    K: Resource<DynamicType = ()> + JsonSchema,
{
    let schema = root_schema::<K>();
    if schema.pointer("/properties/status").is_some() {
        version["subresources"] = json!({"status": {}});
    }
    version["name"] = json!(VERSION);
    version["served"] = json!(true);
    version["storage"] = json!(true);
    version["schema"] = json!({"openAPIV3Schema": schema});
    let (kind, plural) = (K::kind(&()), K::plural(&()));
    let names = json!({
        "kind": kind,
        "listKind": format!("{kind}List"),
        "plural": plural,
        "singular": kind.to_lowercase(),
        "shortNames": short_names,
    });
    let labels = v1beta1::differs(&kind).then(|| json!({v1beta1::GUARDED_LABEL: "true"}));
    let older = v1beta1::version_like(&kind, &version);
    // `conversion` is the running manager's to set. Applying the CRD again must leave it alone.
    serde_json::from_value(json!({
        "metadata": {"name": format!("{plural}.{GROUP}"), "labels": labels},
        "spec": {"group": GROUP, "names": names, "scope": scope, "versions": [version, older]},
    }))
    .expect("a derived schema is a valid CRD schema")
}

pub(super) fn root_schema<K: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(schema::without_null));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut root = settings.into_generator().into_root_schema_for::<K>();
    root.remove("title");
    // An omitted spec decodes as the default one, but the API server is to store the object as it was written.
    if let Some(Value::Object(spec)) = root.pointer_mut("/properties/spec") {
        spec.remove("default");
    }
    let mut root = root.to_value();
    root["properties"]["apiVersion"] = json!({"type": "string"});
    root["properties"]["kind"] = json!({"type": "string"});
    root["properties"]["metadata"] = json!({"type": "object"});
    root
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::kueue::{ResourceFlavor, Workload, WorkloadPriorityClass};

    #[test]
    fn an_object_without_a_spec_decodes() {
        let flavor: ResourceFlavor = serde_json::from_value(json!({"metadata": {"name": "any"}})).unwrap();
        assert_eq!(flavor.metadata.name.as_deref(), Some("any"));
        assert!(flavor.spec.node_labels.is_empty());
    }

    #[test]
    fn omitted_fields_decode_as_the_api_server_would_default_them() {
        let workload: Workload = serde_json::from_value(json!({"spec": {"podSets": [{"template": {}}]}})).unwrap();
        let pod_set = &workload.spec.pod_sets[0];
        assert_eq!((workload.spec.active, pod_set.name.as_str(), pod_set.count), (true, "main", 1));
    }

    #[test]
    fn an_object_is_written_with_its_version_and_kind_and_without_nulls() {
        assert_eq!(
            json!(WorkloadPriorityClass::new("high", 100)),
            json!({
                "apiVersion": "kueue.x-k8s.io/v1beta2",
                "kind": "WorkloadPriorityClass",
                "metadata": {"name": "high"},
                "value": 100,
            })
        );
    }
}
