//! Why a cluster's PersistentVolumes could not be listed, and how to allow it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::command;
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::record::Record;
use crate::scope::{Job, Scope};
use crate::text::shell_quote;
use crate::time::format_time;

use super::reason::{CLUSTER_LISTED, CLUSTER_NOT_LISTED, KUBERNETES_STATE_UNKNOWN};

/// The name of the Kubernetes group, the ClusterRole and its binding.
const GROUP: &str = "remediator";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum ListError {
    #[error("it is in the tags of an instance or an Auto Scaling group, and is not an EKS cluster")]
    NotEks,
    #[error("its endpoint cannot be reached ({0})")]
    Unreachable(String),
    #[error("it has no access entry for the IAM role or user (HTTP 401)")]
    Unauthorized,
    #[error("its RBAC rules do not allow `list` on persistentvolumes (HTTP 403)")]
    Forbidden,
    /// The next listing may succeed.
    #[error("{0}")]
    Temporary(String),
    #[error("{0}")]
    Other(String),
}

/// Whose credentials a cluster was asked with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Principal {
    /// The role of the Lambda function with this name.
    Function(String),
    /// The role with this name, which a hub's function assumes in a member account.
    MemberRole(String),
    /// The ARN that STS gives for the CLI's credentials.
    Caller(String),
    #[default]
    Unknown,
}

impl Principal {
    /// The role with which a function asks the clusters.
    pub fn of_function(name: &str, member_role: Option<&str>) -> Self {
        member_role.map_or_else(|| Self::Function(name.to_owned()), |role| Self::MemberRole(role.to_owned()))
    }

    fn is_function(&self) -> bool {
        matches!(self, Self::Function(_) | Self::MemberRole(_))
    }

    /// A shell word for its IAM ARN. The ARN from STS lacks the role's path, so the command looks the role up.
    pub(crate) fn iam_arn(&self, region: &str) -> String {
        let get_role = |name| format!("iam get-role --role-name {} --query Role.Arn", shell_quote(name));
        let lookup = match self {
            Self::MemberRole(role) => get_role(role.rsplit_once('/').map_or(role, |(_path, name)| name)),
            Self::Function(name) => {
                format!("lambda get-function-configuration --function-name {} --query Role", shell_quote(name))
            }
            Self::Caller(arn) => match arn.split_once(":assumed-role/").and_then(|(_, rest)| rest.split('/').next()) {
                Some(role) => get_role(role),
                None => return shell_quote(arn),
            },
            Self::Unknown => return "ROLE_ARN".to_owned(),
        };
        command::aws_output(region, lookup)
    }
}

impl ListError {
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Temporary(_))
    }

    /// What makes the cluster's PersistentVolumes available to `principal`.
    pub fn fix(&self, cluster: &str, scope: &Scope, principal: &Principal) -> Fix {
        let (name, region) = (shell_quote(cluster), scope.region.as_str());
        let access_entry = |verb: &str| {
            let arn = principal.iam_arn(region);
            let arguments = format!("--cluster-name {name} --principal-arn {arn} --kubernetes-groups {GROUP}");
            command::aws(region, format_args!("eks {verb}-access-entry {arguments}"))
        };
        // The commands name their context, so that they cannot change another cluster.
        let kubectl = format!("kubectl --context {}", shell_quote(&cluster_arn(scope, cluster)));
        let rbac = command::aws(region, format_args!("eks update-kubeconfig --name {name}"))
            + format!(
                "\n{kubectl} create clusterrole {GROUP} --verb=list --resource=persistentvolumes\n\
                 {kubectl} create clusterrolebinding {GROUP} --clusterrole={GROUP} --group={GROUP}"
            );
        let from_file = Fix::from(format!(
            "To scan with a file, run this with the kubectl context of {name}:\n\
             kubectl get pv -o json > pv.json\n"
        )) + command::remediator(
            region,
            None,
            format_args!("scan --persistent-volumes {}", shell_quote(&format!("{cluster}=pv.json"))),
        );
        match self {
            Self::Unauthorized => {
                Fix::from(format!("Allow listing PersistentVolumes in {name}:\n"))
                    + access_entry("create")
                    + "\n"
                    + rbac
            }
            Self::Forbidden => {
                Fix::from(format!("Allow listing PersistentVolumes in {name}:\n"))
                    + rbac
                    + format!("\nThe access entry or the aws-auth mapping must also have the Kubernetes group {GROUP}.")
            }
            Self::Unreachable(_) if principal.is_function() => format!(
                "If the endpoint of {name} is private, give the deployment subnets and security groups that reach it."
            )
            .into(),
            Self::Temporary(_) | Self::Other(_) if principal.is_function() => {
                format!("The next sweep asks {name} again. If the error remains, check its API server.").into()
            }
            Self::NotEks if principal.is_function() => format!(
                "The function can ask only EKS clusters. If {name} no longer exists, delete the instances and \
                 Auto Scaling groups that have its tag. `remediator scan` names them."
            )
            .into(),
            Self::NotEks | Self::Unreachable(_) | Self::Temporary(_) | Self::Other(_) => from_file,
        }
    }

    pub fn outcome(&self, cluster: &str, scope: &Scope, principal: &Principal) -> Outcome {
        let message = format!("The cluster {cluster} cannot be asked for its PersistentVolumes: {self}.");
        Outcome::new(Job::Volumes, cluster_arn(scope, cluster), CLUSTER_NOT_LISTED, message)
            .with_fix(self.fix(cluster, scope, principal))
    }

    /// The one notice about a cluster that volumes wait for.
    pub fn notice(&self, cluster: &str, scope: &Scope, principal: &Principal) -> Outcome {
        let arn = cluster_arn(scope, cluster);
        let kept = match self.is_temporary() {
            true => "no volume in this account and region is deleted",
            false => {
                "the volumes of Kubernetes in this account and region are kept, and so is any volume that it has used"
            }
        };
        let message =
            format!("The cluster {cluster} cannot be asked for its PersistentVolumes: {self}. Until it can, {kept}.");
        let fix = self.fix(cluster, scope, principal)
            + format!(
                "\nOnly if it can never be asked, add {} to the deployment's input skip_clusters. First protect the \
                 volumes that it uses with `remediator keep`.",
                shell_quote(&arn)
            );
        Outcome::new(Job::Volumes, arn, KUBERNETES_STATE_UNKNOWN, message).with_fix(fix)
    }
}

/// A cluster that is not in EKS has no ARN, and is reported under the one that it would have.
pub fn cluster_arn(scope: &Scope, cluster: &str) -> String {
    scope.arn("eks", format_args!("cluster/{cluster}"))
}

/// The result of the last sweep that asked the clusters. `doctor` reads it, because the function's role and network
/// differ from the user's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterAccess {
    pub at: Timestamp,
    pub function: String,
    /// Set if a hub asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member_role: Option<String>,
    /// For each EKS cluster, why it could not be listed.
    pub clusters: BTreeMap<String, Option<ListError>>,
    /// Those of the clusters with an error that an earlier sweep did list.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub listed_earlier: BTreeSet<String>,
}

impl Record for ClusterAccess {
    const KIND: &'static str = "cluster-access";
}

impl ClusterAccess {
    pub fn was_ever_listed(&self, cluster: &str) -> bool {
        self.clusters.get(cluster) == Some(&None) || self.listed_earlier.contains(cluster)
    }

    /// An outcome for each cluster, from this record alone.
    pub fn outcomes(&self, scope: &Scope) -> Vec<Outcome> {
        self.clusters.iter().map(|(cluster, error)| self.outcome(cluster, error.as_ref(), scope)).collect()
    }

    fn outcome(&self, cluster: &str, error: Option<&ListError>, scope: &Scope) -> Outcome {
        let outcome =
            |reason, message: String| Outcome::new(Job::Volumes, cluster_arn(scope, cluster), reason, message);
        let at = format_time(self.at);
        let this = match self.member_role {
            Some(_) => format!("this cluster of account {} in {}", scope.account, scope.region),
            None => "this cluster".to_owned(),
        };
        let principal = Principal::of_function(&self.function, self.member_role.as_deref());
        match error {
            None => outcome(CLUSTER_LISTED, format!("The volumes function listed {this} at {at}.")),
            Some(error) => {
                outcome(CLUSTER_NOT_LISTED, format!("The volumes function could not list {this} at {at}: {error}."))
                    .with_fix(error.fix(cluster, scope, &principal))
            }
        }
    }
}

/// `doctor`'s outcome for one cluster. `own` is the result with the user's credentials. The function's result decides
/// if there is one.
pub fn diagnose(
    cluster: &str,
    own: Option<&ListError>,
    last_sweep: Option<&ClusterAccess>,
    scope: &Scope,
    principal: &Principal,
) -> Outcome {
    let outcome = |reason, message: String| Outcome::new(Job::Volumes, cluster_arn(scope, cluster), reason, message);
    let yours = match own {
        Some(error @ ListError::NotEks) => return error.outcome(cluster, scope, principal),
        Some(error) => format!("Your credentials cannot list its PersistentVolumes: {error}."),
        None => "Your credentials can list its PersistentVolumes.".to_owned(),
    };
    let Some((sweep, result)) = last_sweep.and_then(|sweep| Some((sweep, sweep.clusters.get(cluster)?))) else {
        let message = format!("{yours} The volumes function has not needed to ask this cluster yet.");
        return match own {
            Some(error) => outcome(CLUSTER_NOT_LISTED, message).with_fix(error.fix(cluster, scope, principal)),
            None => outcome(CLUSTER_LISTED, message),
        };
    };
    let recorded = sweep.outcome(cluster, result.as_ref(), scope);
    Outcome { message: format!("{} {yours}", recorded.message), ..recorded }
}
