//! From a kubeconfig, trusted or not, to the settings for one cluster.

mod error;
mod screen;

use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{ExecInteractiveMode, Kubeconfig, KubeconfigError};

pub use self::error::ConnectError;

/// The most bytes of a screened kubeconfig: as many as a Secret can hold.
pub const MAX_KUBECONFIG_BYTES: usize = 1 << 20;

const SERVICE_ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// One cluster, and who we are there.
pub(crate) struct Target {
    pub(crate) config: Config,
    /// The kubeconfig's own. `config.proxy_url` mixes it up with `HTTPS_PROXY`, and ignores `NO_PROXY`.
    pub(crate) proxy_url: Option<String>,
    /// The files whose changes are to be followed.
    pub(crate) files: Vec<PathBuf>,
}

/// Reads a target from where it is kept. It blocks.
pub(crate) type Load = Box<dyn Fn() -> Result<Target, ConnectError> + Send>;

pub(crate) fn for_server(path: Option<&Path>) -> Result<Target, ConnectError> {
    let Some(path) = path else { return in_cluster() };
    let mut target = current_context(Kubeconfig::read_from(path)?)?;
    target.files.push(path.to_owned());
    if let Some(plugin) = &mut target.config.auth_info.exec {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    Ok(target)
}

pub(crate) fn for_person(path: Option<&Path>, context: Option<String>) -> Result<Target, ConnectError> {
    let mut kubeconfig = match path.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
        // As kubectl does in a pod.
        Err(error @ (KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath))
            if path.is_none() && context.is_none() =>
        {
            return in_cluster().map_err(|_| error.into());
        }
        read => read?,
    };
    if let Some(context) = context {
        if !kubeconfig.contexts.iter().any(|named| named.name == context) {
            let problem = format!("it has no context {context:?}; `kubectl config get-contexts` lists them");
            return Err(ConnectError::Malformed(problem));
        }
        kubeconfig.current_context = Some(context);
    }
    // A person may switch contexts while a command runs.
    Ok(Target { files: Vec::new(), ..current_context(kubeconfig)? })
}

pub(crate) fn screened(bytes: &[u8]) -> Result<Target, ConnectError> {
    if bytes.len() > MAX_KUBECONFIG_BYTES {
        return Err(ConnectError::Malformed("it is larger than 1 MiB; keep only one cluster and one user".into()));
    }
    let text = str::from_utf8(bytes).map_err(|_| ConnectError::Malformed("it is not UTF-8 text".into()))?;
    let kubeconfig = Kubeconfig::from_yaml(text)?;
    screen::check(&kubeconfig)?;
    current_context(kubeconfig)
}

fn in_cluster() -> Result<Target, ConnectError> {
    let config = Config::incluster().map_err(|error| ConnectError::NotInCluster(error.to_string()))?;
    let files = ["token", "ca.crt"].map(|file| Path::new(SERVICE_ACCOUNT_FOLDER).join(file)).into();
    Ok(Target { config, proxy_url: None, files })
}

fn current_context(kubeconfig: Kubeconfig) -> Result<Target, ConnectError> {
    let context = kubeconfig.contexts.iter().find(|named| Some(&named.name) == kubeconfig.current_context.as_ref());
    let cluster = context
        .and_then(|named| named.context.as_ref())
        .and_then(|context| kubeconfig.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref());
    let proxy_url = cluster.and_then(|cluster| cluster.proxy_url.clone());
    let authority = cluster.and_then(|cluster| cluster.certificate_authority.clone());
    let config = Config::try_from(kubeconfig)?;
    // kube panics on a token that is no header value. Serializing is the one way that it offers to see the token.
    let user = serde_json::to_value(&config.auth_info).unwrap_or_default();
    if user["token"].as_str().is_some_and(|token| http::HeaderValue::from_str(token).is_err()) {
        return Err(ConnectError::Malformed(
            "the user's token has a line break or control character; remove it".into(),
        ));
    }
    let user = &config.auth_info;
    let files = [&authority, &user.token_file, &user.client_certificate, &user.client_key];
    let files = files.into_iter().flatten().map(PathBuf::from).collect();
    Ok(Target { config, proxy_url, files })
}
