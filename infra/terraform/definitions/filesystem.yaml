# The Systems Manager document that grows a file system. It includes the two scripts beside this file.

# A change of the three files gives a new name, so the function can always ask for version 1.
name: GrowFilesystem-${name}-${document_digest}
member_name: GrowFilesystem-${name}-member-${document_digest}

document:
  schemaVersion: "2.2"
  description: Grows the file system on one EBS volume to the size of the volume.
  parameters:
    VolumeId:
      type: String
      description: The id of the volume.
      # Systems Manager pastes the value into the scripts.
      allowedPattern: "^vol-([0-9a-f]{8}|[0-9a-f]{17})$"
  mainSteps:
    - name: Linux
      action: aws:runShellScript
      precondition: {StringEquals: [platformType, Linux]}
      inputs:
        timeoutSeconds: "3600"
        runCommand:
          - set -- {{ VolumeId }}
          - ${linux_script}
    - name: Windows
      action: aws:runPowerShellScript
      precondition: {StringEquals: [platformType, Windows]}
      inputs:
        timeoutSeconds: "3600"
        runCommand:
          - $VolumeId = "{{ VolumeId }}"
          - ${windows_script}
