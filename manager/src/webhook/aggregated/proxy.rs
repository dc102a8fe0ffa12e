//! The API server's front proxy, which has authenticated the caller and names it in headers. Those are believed only
//! on a connection that shows the proxy's client certificate.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, ensure};
use axum::http::HeaderMap;
use k8s_openapi::api::authentication::v1::UserInfo;
use percent_encoding::percent_decode_str;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio::sync::watch;
use yasna::models::ObjectIdentifier;

use crate::webhook::certificate::provider;

/// Where the API server publishes its `--requestheader-*` flags.
pub(in crate::webhook) const SETTINGS_NAMESPACE: &str = "kube-system";
pub(in crate::webhook) const SETTINGS_NAME: &str = "extension-apiserver-authentication";
const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];

/// The latest settings. Without any, nobody is believed.
#[derive(Clone, Default)]
pub(in crate::webhook) struct FrontProxy(watch::Sender<Option<Settings>>);

struct Settings {
    authorities: Arc<dyn ClientCertVerifier>,
    /// If there are none, the authorities' signature is enough.
    allowed_names: Vec<String>,
    user_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
}

impl FrontProxy {
    /// Takes the ConfigMap's data. An error says why it describes no proxy.
    pub(in crate::webhook) fn configure(&self, data: &BTreeMap<String, String>) -> anyhow::Result<()> {
        let (settings, outcome) = match Settings::read(data) {
            Ok(settings) => (Some(settings), Ok(())),
            Err(error) => (None, Err(error)),
        };
        self.0.send_replace(settings);
        outcome
    }

    /// The user for whom the proxy calls. `None` if it is not the proxy that calls, or it names nobody.
    pub(super) fn caller(&self, shown: &[CertificateDer<'_>], headers: &HeaderMap) -> Option<UserInfo> {
        let settings = self.0.borrow();
        let (settings, (own, issuers)) = (settings.as_ref()?, shown.split_first()?);
        settings.authorities.verify_client_cert(own, issuers, UnixTime::now()).ok()?;
        let names = &settings.allowed_names;
        (names.is_empty() || names.contains(&common_name(own)?)).then(|| settings.user(headers))?
    }
}

impl Settings {
    fn read(data: &BTreeMap<String, String>) -> anyhow::Result<Self> {
        let list = |key: &str| {
            let text = data.get(key).filter(|text| !text.is_empty()).map_or("[]", String::as_str);
            let list: Option<Vec<String>> = serde_json::from_str(text).with_context(|| format!("{key} is no list"))?;
            anyhow::Ok(list.unwrap_or_default())
        };
        let pem = data.get("requestheader-client-ca-file").map_or("", String::as_str);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        ensure!(!roots.is_empty(), "the API server has no front proxy: it lacks --requestheader-client-ca-file");
        let user_headers = list("requestheader-username-headers")?;
        ensure!(!user_headers.is_empty(), "the API server lacks --requestheader-username-headers");
        Ok(Self {
            authorities: WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?,
            allowed_names: list("requestheader-allowed-names")?,
            user_headers,
            uid_headers: list("requestheader-uid-headers")?,
            group_headers: list("requestheader-group-headers")?,
            extra_prefixes: list("requestheader-extra-headers-prefix")?,
        })
    }

    fn user(&self, headers: &HeaderMap) -> Option<UserInfo> {
        let values = |names: &[String]| -> Vec<String> {
            let all = names.iter().flat_map(|name| headers.get_all(name)).filter(|value| !value.is_empty());
            all.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect()
        };
        let mut extra = BTreeMap::new();
        for prefix in self.extra_prefixes.iter().map(|prefix| prefix.to_ascii_lowercase()) {
            for name in headers.keys() {
                if let Some(key) = name.as_str().strip_prefix(&prefix) {
                    extra.insert(percent_decode_str(key).decode_utf8_lossy().into_owned(), values(&[name.to_string()]));
                }
            }
        }
        Some(UserInfo {
            username: Some(values(&self.user_headers).into_iter().next()?),
            uid: values(&self.uid_headers).into_iter().next(),
            groups: Some(values(&self.group_headers)),
            extra: Some(extra),
        })
    }
}

/// Of a version 3 certificate's subject. Of several, Kubernetes takes the last.
fn common_name(certificate: &[u8]) -> Option<String> {
    let field = |sequence: &[u8], index: usize| {
        #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is not general over lifetimes")]
        let fields = yasna::parse_der(sequence, |all| all.collect_sequence_of(|field| field.read_der()));
        fields.ok()?.into_iter().nth(index)
    };
    // Before it stand the version, the serial number, the algorithm, the issuer and the validity.
    let subject = field(&field(certificate, 0)?, 5)?;
    let attributes = yasna::parse_der(&subject, |subject| {
        subject.collect_sequence_of(|set| {
            set.collect_set_of(|pair| {
                pair.read_sequence(|it| Ok((it.next().read_oid()?, it.next().read_tagged_der()?)))
            })
        })
    });
    let wanted = ObjectIdentifier::from_slice(&COMMON_NAME);
    let (_, name) = attributes.ok()?.into_iter().flatten().rfind(|(kind, _)| *kind == wanted)?;
    String::from_utf8(name.value().to_vec()).ok()
}

#[cfg(test)]
mod tests {
    use axum::http::{HeaderName, HeaderValue};
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
    use serde_json::json;

    use super::*;

    type Authority = CertifiedIssuer<'static, KeyPair>;

    fn authority() -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    fn issue(by: &Authority, name: &str, edit: fn(&mut CertificateParams)) -> Vec<CertificateDer<'static>> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.distinguished_name.push(DnType::OrganizationName, "proxy");
        edit(&mut params);
        vec![params.signed_by(&KeyPair::generate().unwrap(), by).unwrap().der().clone()]
    }

    fn settings(authority: &Authority, allowed_names: &str) -> BTreeMap<String, String> {
        let data = json!({
            "requestheader-client-ca-file": authority.pem(),
            "requestheader-allowed-names": allowed_names,
            "requestheader-username-headers": r#"["X-Remote-User"]"#,
            "requestheader-group-headers": r#"["X-Remote-Group"]"#,
            "requestheader-extra-headers-prefix": r#"["X-Remote-Extra-"]"#,
        });
        serde_json::from_value(data).unwrap()
    }

    fn headers() -> HeaderMap {
        let all =
            [("x-remote-user", "zoë"), ("x-remote-group", "a"), ("x-remote-group", "b"), ("x-remote-extra-k%2fs", "c")];
        all.into_iter()
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_bytes(value.as_bytes()).unwrap()))
            .collect()
    }

    #[test]
    fn the_proxy_names_the_user_with_groups_and_extras() {
        let (proxy, authority) = (FrontProxy::default(), authority());
        proxy.configure(&settings(&authority, r#"["other","proxy"]"#)).unwrap();
        let shown = issue(&authority, "proxy", |_| ());
        let user = json!({"username": "zoë", "groups": ["a", "b"], "extra": {"k/s": ["c"]}});
        assert_eq!(json!(proxy.caller(&shown, &headers())), user);
        assert_eq!(proxy.caller(&shown, &HeaderMap::new()), None);
    }

    #[test]
    fn nobody_else_is_believed() {
        let (proxy, ours) = (FrontProxy::default(), authority());
        proxy.configure(&settings(&ours, r#"["proxy"]"#)).unwrap();
        for shown in [
            Vec::new(),
            issue(&authority(), "proxy", |_| ()),
            issue(&ours, "stranger", |_| ()),
            issue(&ours, "proxy", |it| it.not_after = rcgen::date_time_ymd(2001, 1, 1)),
            issue(&ours, "proxy", |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]),
        ] {
            assert_eq!(proxy.caller(&shown, &headers()), None);
        }
    }

    #[test]
    fn new_settings_replace_the_old_ones_even_if_they_describe_no_proxy() {
        let (proxy, authority) = (FrontProxy::default(), authority());
        let shown = issue(&authority, "anyone", |_| ());
        assert_eq!(proxy.caller(&shown, &headers()), None);
        proxy.configure(&settings(&authority, "[]")).unwrap();
        assert!(proxy.caller(&shown, &headers()).is_some());
        assert!(proxy.configure(&settings(&authority, "proxy")).is_err());
        assert_eq!(proxy.caller(&shown, &headers()), None);
        let error = proxy.configure(&BTreeMap::new()).unwrap_err();
        assert!(error.to_string().contains("--requestheader-client-ca-file"), "{error}");
    }
}
