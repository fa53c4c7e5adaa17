//! The printed edit names the tool that owns the resource.

use remediator_core::fix::Reader;
use remediator_core::iac::{Taggable, Tool, is_kops_control_plane, set_tag, tag_command};
use remediator_core::tags::Tags;

const STACK: [(&str, &str); 2] = [("aws:cloudformation:stack-name", "web"), ("aws:cloudformation:logical-id", "Group")];

fn edit(resource: Taggable<'_>, tags: &[(&str, &str)]) -> String {
    set_tag("eu-west-1", resource, &tags.iter().copied().collect(), "remediator:launch", "repair")
        .render(Reader::Single)
}

#[test]
fn a_tool_that_creates_a_stack_is_not_reported_as_cloudformation() {
    let with = |tag| Tags::from_iter(STACK.into_iter().chain([tag]));
    assert_eq!(Tool::of(&with(("Name", "a"))), Tool::CloudFormation { stack: "web", logical_id: Some("Group") });
    assert_eq!(Tool::of(&with(("elasticbeanstalk:environment-name", "a"))), Tool::Beanstalk { environment: "a" });
    assert_eq!(Tool::of(&with(("alpha.eksctl.io/cluster-name", "a"))), Tool::Eksctl { cluster: "a", nodegroup: None });
    assert_eq!(Tool::of(&Tags::default()), Tool::Terraform);
}

#[test]
fn each_tool_gets_its_own_edit() {
    let kops = [("kops.k8s.io/instancegroup", "nodes"), ("KubernetesCluster", "a b")];
    for (tags, expected) in [
        (&[][..], "  value               = \"repair\"\n  propagate_at_launch = false"),
        (
            &kops,
            "kops edit ig nodes --name 'a b'\n  spec:\n    cloudLabels:\n      \"remediator:launch\": \"repair\"\n",
        ),
        (&kops, "directly, run:\nkops update cluster --name 'a b' --yes\n"),
        (&kops, "kops update cluster --name 'a b' --target=terraform"),
        (&STACK, "Tags:\n  - Key: \"remediator:launch\"\n    Value: \"repair\"\n    PropagateAtLaunch: false"),
        (&[("elasticbeanstalk:environment-name", "shop")], "describe-environments --environment-names shop"),
        (&[("alpha.eksctl.io/cluster-name", "a")], "aws autoscaling create-or-update-tags"),
    ] {
        let edit = edit(Taggable::Asg("web"), tags);
        assert!(edit.contains(expected), "{edit}");
    }
}

#[test]
fn an_instance_of_a_group_is_tagged_through_the_group() {
    let edit = edit(Taggable::Instance("i-1"), &[("aws:autoscaling:groupName", "web")]);
    assert!(edit.contains("aws_autoscaling_group \"web\"") && edit.contains("propagate_at_launch = true"), "{edit}");
}

#[test]
fn a_tag_stays_one_argument_of_the_command() {
    let words =
        shlex::split(&tag_command("eu-west-1", Taggable::Volume("vol-1"), "k", "a,b 'c' $(d)").render(Reader::Single))
            .expect("valid");
    assert_eq!(words[5..], ["--tags", r#"[{"Key":"k","Value":"a,b 'c' $(d)"}]"#, "--region", "eu-west-1"]);
}

#[test]
fn a_control_plane_is_recognised_by_role_or_by_name() {
    let is = |tag| is_kops_control_plane(&Tags::from_iter([tag]));
    assert!(is(("k8s.io/role/master", "1")) && is(("kops.k8s.io/instancegroup", "control-plane-us-east-1a")));
    assert!(!is(("kops.k8s.io/instancegroup", "nodes")));
}
