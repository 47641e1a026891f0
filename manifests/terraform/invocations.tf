locals {
  # A binary refuses a field that it does not know, so a field is sent only when it is set.
  optional_fields = {
    endpoint             = local.endpoint
    certificateAuthority = local.certificate_authority
    serviceCIDR          = local.endpoint != null ? local.service_cidr : null
    contactTimeout       = var.contact_timeout
    bundle               = var.bundle
    mirrors              = length(var.mirrors) > 0 ? var.mirrors : null
  }
  event = merge(
    { cluster = local.cluster_name, vars = var.vars, noWait = var.no_wait, report = var.report },
    { for name, value in local.optional_fields : name => value if value != null },
  )
  triggers = { bundle = coalesce(var.bundle_digest, var.bundle, var.package == null ? null : filesha256(var.package), var.image_uri, "none") }
}

# A managed node group fails for good if its nodes stay NotReady, and its clock starts with its instances.
# So this invocation applies all that needs no node, and node groups wait for it through an output. A bad
# bundle or a missing secret then stops the apply before any instance starts.
#
# Such a node group ends as CREATE_FAILED with NodeCreationFailure, and must be replaced. AWS documents 15
# minutes for this, and users report up to 35.
resource "aws_lambda_invocation" "apply" {
  count = var.apply_first ? 1 : 0

  function_name = aws_lambda_function.this.function_name
  input         = jsonencode(merge(local.event, { noWait = true }))
  triggers      = local.triggers

  depends_on = [
    aws_eks_access_policy_association.this,
    aws_vpc_security_group_egress_rule.aws,
    aws_vpc_security_group_egress_rule.cluster,
    aws_vpc_security_group_ingress_rule.cluster,
  ]

  # A new cluster of the same name has a new security group, and must be bootstrapped too.
  lifecycle {
    replace_triggered_by = [aws_vpc_security_group_ingress_rule.cluster.id]
  }
}

# A function gets 15 minutes, which nodes may need more than. So this invocation may run out of time,
# and the next resumes it. If this one finished, the next writes nothing.
resource "aws_lambda_invocation" "start" {
  function_name = aws_lambda_function.this.function_name
  input         = jsonencode(merge(local.event, { allowIncomplete = true }))
  triggers      = local.triggers

  depends_on = [
    aws_lambda_invocation.apply,
    aws_eks_access_policy_association.this,
    aws_vpc_security_group_egress_rule.aws,
    aws_vpc_security_group_egress_rule.cluster,
    aws_vpc_security_group_ingress_rule.cluster,
  ]

  lifecycle {
    replace_triggered_by = [aws_vpc_security_group_ingress_rule.cluster.id]
  }
}

resource "aws_lambda_invocation" "finish" {
  function_name = aws_lambda_function.this.function_name
  input         = jsonencode(local.event)
  triggers      = local.triggers

  depends_on = [aws_lambda_invocation.start]

  lifecycle {
    replace_triggered_by = [aws_lambda_invocation.start]
  }
}
