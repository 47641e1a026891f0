variable "cluster" {
  description = "The cluster: an aws_eks_cluster resource or data source. It must allow access entries. Or give the flat inputs below."
  default     = null
  type = object({
    name = string
    arn  = string
    vpc_config = list(object({
      vpc_id                    = string
      subnet_ids                = set(string)
      cluster_security_group_id = string
    }))
    endpoint              = optional(string)
    certificate_authority = optional(list(object({ data = string })))
    kubernetes_network_config = optional(list(object({
      ip_family         = optional(string)
      service_ipv4_cidr = optional(string)
      service_ipv6_cidr = optional(string)
    })))
  })
}

# The flat inputs have the names of the outputs of terraform-aws-eks, which exports no cluster object. Give the
# first four, and `subnet_ids`.

variable "cluster_name" {
  description = "The cluster's name, if `cluster` is not given."
  type        = string
  default     = null
}

variable "cluster_arn" {
  description = "The cluster's ARN, if `cluster` is not given."
  type        = string
  default     = null

  validation {
    condition     = var.cluster_arn == null || can(regex("^arn:[^:]+:eks:[^:]+:[^:]+:cluster/.", var.cluster_arn))
    error_message = "It must be the ARN of an EKS cluster."
  }
}

variable "cluster_primary_security_group_id" {
  description = "The security group that EKS made for the cluster, if `cluster` is not given."
  type        = string
  default     = null
}

variable "vpc_id" {
  description = "The cluster's VPC, if `cluster` is not given."
  type        = string
  default     = null
}

variable "cluster_endpoint" {
  description = "The API server's URL. With it and the CA, the function needs no route to EKS. By default, that of `cluster`."
  type        = string
  default     = null
}

variable "cluster_certificate_authority_data" {
  description = "The cluster's CA, in base64. By default, that of `cluster`."
  type        = string
  default     = null
}

variable "cluster_service_cidr" {
  description = "The range of the cluster's Service addresses. By default, that of `cluster`."
  type        = string
  default     = null
}

variable "package" {
  description = "The path of the function's zip file, from `cluster-init pack --lambda` or, with `bundle`, a release's cluster-init-lambda-ARCH.zip."
  type        = string
  default     = null

  validation {
    condition     = var.package == null ? true : fileexists(var.package)
    error_message = "The package does not exist. Build it before the plan."
  }
}

variable "image_uri" {
  description = "In place of `package`: cluster-init's image for one architecture, in ECR in this region."
  type        = string
  default     = null
}

variable "bundle" {
  description = "The oci:// reference that `cluster-init push` printed. By default, the package's own pack runs."
  type        = string
  default     = null

  validation {
    condition     = var.bundle == null || can(regex("^oci://", var.bundle))
    error_message = "It must start with oci://."
  }
}

variable "verify_key" {
  description = "The text of a cosign public key. The function then pulls no bundle that this key has not signed."
  type        = string
  default     = null
}

variable "ecr_repository_arns" {
  description = "The ECR repositories that the function may pull bundles from."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "mirrors" {
  description = "Image name prefixes and their replacements, as `--mirror` takes them."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "bundle_digest" {
  description = "The bundle's digest. A change to it or to vars invokes the function again. By default, `bundle` or the package's SHA-256. To ignore a new binary with the same bundle, pass the `digest` that `pack -o json` prints."
  type        = string
  default     = null
}

variable "vars" {
  description = "The bundle's vars. They are kept in the state, so pass no secret here."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "secret_arns" {
  description = "The secrets that the function may read. End a name with -?????? to match its random suffix."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.secret_arns : can(regex("^arn:[^:]+:secretsmanager:[^:]+:[^:]+:secret:[^*]", arn))])
    error_message = "Each must be the ARN of a secret in Secrets Manager, and must not match every secret."
  }
}

variable "parameter_arns" {
  description = "The Parameter Store parameters that the function may read. End a path with /* for all below it."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.parameter_arns : can(regex("^arn:[^:]+:ssm:[^:]+:[^:]+:parameter/[^*]", arn))])
    error_message = "Each must be the ARN of a parameter in Parameter Store, and must not match every parameter."
  }
}

variable "sops_kms_key_arns" {
  description = "The KMS keys that the function may decrypt SOPS files with."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for arn in var.sops_kms_key_arns : can(regex("^arn:[^:]+:kms:[^:]+:[^:]+:key/[^*]", arn))])
    error_message = "Each must be the ARN of one KMS key. IAM does not take an alias here."
  }
}

variable "kms_key_arns" {
  description = "The customer-managed keys of those secrets and parameters. The function may use them only through those two services."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "subnet_ids" {
  description = "Private subnets for the function, which gets no public address in a public one. By default, those of `cluster`."
  type        = set(string)
  default     = null
}

variable "egress_cidr_blocks" {
  description = "Where the function may open HTTPS, to reach AWS's APIs. With VPC endpoints, the VPC's range is enough. A bundle in the package with no AWS secret needs none."
  type        = list(string)
  default     = ["0.0.0.0/0"]
  nullable    = false
}

variable "no_wait" {
  description = "Apply without waiting for readiness, for a cluster whose nodes come later."
  type        = bool
  default     = false
  nullable    = false
}

variable "apply_first" {
  description = "Begin with an invocation that waits for nothing, so that mistakes show before the node groups start."
  type        = bool
  default     = true
  nullable    = false
}

variable "contact_timeout" {
  description = "How long the API server or an AWS service may stay silent before the invocation fails. By default, 90s."
  type        = string
  default     = null
}

variable "report" {
  description = "NAMESPACE/NAME of the report. A second bundle in one cluster needs its own, and its own name."
  type        = string
  default     = null
}

variable "name" {
  description = "The name of the function, its role and its security group. By default, cluster-init-CLUSTER, to which the role adds the region. A name of your own must differ between regions, since roles are global."
  type        = string
  default     = null
}

variable "architecture" {
  description = "The architecture that the binary was built for, as `pack --lambda` prints it."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "Use x86_64 or arm64."
  }
}

variable "memory_size" {
  description = "The function's memory in MB, which also sets its share of a processor."
  type        = number
  default     = 512
  nullable    = false
}

variable "environment" {
  description = "Environment variables of the function, such as CLUSTER_INIT_LOG_FORMAT, DOCKER_CONFIG or CLUSTER_INIT_REGISTRY_CA."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "permissions_boundary" {
  description = "The ARN of a permissions boundary for the role."
  type        = string
  default     = null
}

variable "log_retention_days" {
  description = "How long the function's logs are kept."
  type        = number
  default     = 30
  nullable    = false
}

variable "tags" {
  description = "Tags for all that the module creates."
  type        = map(string)
  default     = {}
  nullable    = false
}
