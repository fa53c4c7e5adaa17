# Lets the Kubernetes group `remediator-capacity` see which nodes are Ready, and drain Karpenter's nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remediator-capacity
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remediator-capacity
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: remediator-capacity
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: remediator-capacity
