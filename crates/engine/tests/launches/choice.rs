//! Which type is chosen, and why the others are not.

use remediator_core::launches::{Feature, Image};

use crate::scene::{NOT_OFFERED, Scene, expect};
use crate::types::image;

fn chosen(scene: &Scene) -> String {
    expect(&scene.fail(NOT_OFFERED), "done type-replaced", &[]);
    scene.types().join(" ")
}

#[test]
fn a_kops_master_with_no_ena_gets_a_type_that_boots_and_is_told_what_it_loses() {
    let scene = Scene::lacking("m3.medium");
    scene.tag("kops.k8s.io/instancegroup", "master-d");
    scene.tag("KubernetesCluster", "dev.example.com");
    scene.cloud().image = Some(image(false));
    scene.cloud().blueprint.mapped_disks = 1;
    let texts = [
        "kops edit ig master-d --name dev.example.com\n  spec:\n    machineType: c4.large",
        "c4.large has no instance store",
        "`kops update cluster --yes` reverts",
        "c5.large: the image has no ENA",
        "c3.large: not offered in d",
        "t2.medium: burstable, and the original is not",
    ];
    expect(&scene.fail(NOT_OFFERED), "done type-replaced", &texts);
    assert_eq!(scene.types(), ["c4.large"]);
    assert_eq!(scene.group().zones, ["d".into()]);
}

#[test]
fn the_closest_size_wins_and_then_the_closest_kin() {
    for (original, substitute) in [
        ("m3.medium", "c4.large"),
        ("m5.large", "m6i.large"),
        ("m7i.large", "m6i.large"),
        ("t3.medium", "t2.medium"),
        ("g4dn.xlarge", "g5.xlarge"),
        ("m5.xlarge", "m4.xlarge"),
    ] {
        assert_eq!(chosen(&Scene::lacking(original)), substitute, "for {original}");
    }
}

#[test]
fn an_arm_image_gets_an_arm_type() {
    let scene = Scene::lacking("m6g.large");
    scene.cloud().image = Some(Image { architecture: "arm64".into(), ..image(true) });
    assert_eq!(chosen(&scene), "m7g.large");
}

#[test]
fn a_type_from_the_paravirtual_era_is_the_last_resort() {
    let scene = Scene::lacking("m3.medium");
    scene.cloud().image = Some(image(false));
    scene.cloud().lacking.insert("c4.large");
    assert_eq!(chosen(&scene), "m4.large");
}

#[test]
fn a_substitute_must_boot_the_image() {
    for (unusual, misfit) in [
        (Image { virtualization: "paravirtual".into(), ..image(true) }, "the image needs paravirtual virtualization"),
        (
            Image { root_device: "instance-store".into(), ..image(true) },
            "the image needs an instance-store root device",
        ),
        (Image { boot_mode: Some("uefi".into()), ..image(true) }, "the image boots by uefi"),
        (Image { architecture: "i386".into(), ..image(true) }, "the image is for i386"),
        (Image { never_types: vec!["c*.large".into()], ..image(true) }, "the image does not allow it"),
        (Image { only_types: vec!["m3.*".into()], ..image(true) }, "the image does not allow it"),
    ] {
        let scene = Scene::lacking("m3.medium");
        scene.tag("remediator:types", "c4.large");
        scene.cloud().image = Some(unusual);
        expect(&scene.fail(NOT_OFFERED), "needs-person no-substitute", &[&format!("c4.large: {misfit}")]);
    }
}

#[test]
fn an_image_that_cannot_be_read_permits_no_substitute() {
    let scene = Scene::lacking("m3.medium");
    scene.cloud().image = None;
    expect(&scene.fail(NOT_OFFERED), "needs-person image-unknown", &[]);
}

#[test]
fn a_mapped_instance_store_is_kept_unless_the_user_lists_the_types() {
    let mapping = || {
        let scene = Scene::lacking("m3.medium");
        scene.cloud().blueprint.mapped_disks = 1;
        scene
    };
    assert_eq!(chosen(&mapping()), "m5d.large");
    let scene = mapping();
    scene.tag("remediator:types", "m4.large");
    expect(&scene.fail(NOT_OFFERED), "done type-replaced", &["m4.large has no instance store"]);
}

#[test]
fn what_the_template_asks_for_is_kept() {
    let scene = Scene::lacking("t3.medium");
    scene.cloud().blueprint.features.insert(Feature::EbsOptimised);
    expect(&scene.fail(NOT_OFFERED), "done type-replaced", &["t2.medium: no support for EBS optimisation"]);
    assert_eq!(scene.types(), ["c5.large"]);
}

#[test]
fn a_gpu_is_not_traded_for_none_a_smaller_one_or_another_makers() {
    let scene = Scene::lacking("g5.xlarge");
    scene.tag("remediator:types", "m5.xlarge g4dn.xlarge g4ad.xlarge");
    let short = ["m5.xlarge: it falls short", "g4dn.xlarge: it falls short", "g4ad.xlarge: it falls short"];
    expect(&scene.fail(NOT_OFFERED), "needs-person no-substitute", &short);
}

#[test]
fn with_no_fit_in_the_size_limit_each_near_miss_is_given_with_its_reason() {
    let scene = Scene::lacking("m3.medium");
    scene.cloud().image = Some(image(false));
    scene.cloud().lacking.extend(["c4.large", "m4.large", "m1.large"]);
    let misses = [
        "within twice the vCPUs and 2.5 times the memory",
        "c4.large: not offered in d",
        "c5.large: the image has no ENA",
    ];
    expect(&scene.fail(NOT_OFFERED), "needs-person no-substitute", &misses);
    assert_eq!(scene.updates(), 0);
}

#[test]
fn the_size_limit_holds_for_vcpus_memory_and_accelerators() {
    let scene = Scene::lacking("c4.large");
    scene.cloud().lacking.extend([
        "c5.large",
        "m1.large",
        "m4.large",
        "m5.large",
        "m5n.large",
        "m5d.large",
        "m6i.large",
        "m7i.large",
    ]);
    expect(&scene.fail(NOT_OFFERED), "needs-person no-substitute", &["m4.xlarge: over 2.5 times the memory"]);

    let scene = Scene::lacking("m5.xlarge");
    scene.cloud().lacking.insert("m4.xlarge");
    expect(&scene.fail(NOT_OFFERED), "needs-person no-substitute", &["g5.xlarge: more accelerators"]);

    let scene = Scene::lacking("m3.medium");
    scene.cloud().image = Some(Image { only_types: vec!["*.xlarge".into()], ..image(true) });
    expect(&scene.fail(NOT_OFFERED), "needs-person no-substitute", &["m4.xlarge: over twice the vCPUs and over 2.5"]);
}

#[test]
fn the_types_tag_replaces_the_ranking_and_the_size_limit_but_no_other_check() {
    let scene = Scene::lacking("m3.medium");
    scene.cloud().image = Some(image(false));
    scene.tag("Remediator:Types", " m9.huge C3.large m5.large t2.medium m4.xlarge c4.large ");
    let misses = [
        "m9.huge: EC2 has no such type",
        "c3.large: not offered",
        "m5.large: the image has no ENA",
        "t2.medium: burstable",
    ];
    expect(&scene.fail(NOT_OFFERED), "done type-replaced", &misses);
    assert_eq!(scene.types(), ["m4.xlarge"]);
}

#[test]
fn a_listed_type_may_not_be_smaller() {
    let scene = Scene::lacking("m5.xlarge");
    scene.tag("remediator:types", "m5.large");
    expect(&scene.fail(NOT_OFFERED), "needs-person no-substitute", &["m5.large: fewer vCPUs and less memory"]);
}

#[test]
fn a_type_that_ec2_does_not_describe_gets_no_substitute() {
    expect(
        &Scene::offering("m3.meduim").fail(NOT_OFFERED),
        "needs-person no-substitute",
        &["EC2 does not describe m3.meduim"],
    );
}
