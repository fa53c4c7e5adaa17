# Gives IAM roles access to one EKS cluster. The Kubernetes objects are those of infra/kubernetes/rbac.yaml and
# capacity-rbac.yaml.

locals {
  name          = "remediator"
  capacity_name = "remediator-capacity"
}

resource "kubernetes_cluster_role_v1" "this" {
  metadata {
    name = local.name
  }

  rule {
    api_groups = [""]
    resources  = ["persistentvolumes"]
    verbs      = ["list"]
  }
}

resource "kubernetes_cluster_role_binding_v1" "this" {
  metadata {
    name = local.name
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = kubernetes_cluster_role_v1.this.metadata[0].name
  }

  subject {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Group"
    name      = local.name
  }
}

resource "kubernetes_cluster_role_v1" "capacity" {
  count = length(var.capacity_role_arns) > 0 ? 1 : 0

  metadata {
    name = local.capacity_name
  }

  rule {
    api_groups = [""]
    resources  = ["nodes"]
    verbs      = ["list"]
  }

  rule {
    api_groups = ["karpenter.sh"]
    resources  = ["nodepools"]
    verbs      = ["list", "patch"]
  }

  rule {
    api_groups = ["karpenter.sh"]
    resources  = ["nodeclaims"]
    verbs      = ["list", "delete"]
  }
}

resource "kubernetes_cluster_role_binding_v1" "capacity" {
  count = length(kubernetes_cluster_role_v1.capacity)

  metadata {
    name = local.capacity_name
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = kubernetes_cluster_role_v1.capacity[0].metadata[0].name
  }

  subject {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Group"
    name      = local.capacity_name
  }
}

# A role can have only one entry in a cluster.
resource "aws_eks_access_entry" "this" {
  for_each = merge(var.role_arns, var.capacity_role_arns)

  cluster_name  = var.cluster_name
  principal_arn = each.value
  kubernetes_groups = concat(
    contains(keys(var.role_arns), each.key) ? [local.name] : [],
    contains(keys(var.capacity_role_arns), each.key) ? [local.capacity_name] : [],
  )
}
