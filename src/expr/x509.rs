//! A PEM certificate or signing request as a value, in the shape Go's `crypto/x509` has in JSON.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use x509_parser::der_parser::oid::Oid;
use x509_parser::extensions::{DistributionPointName, GeneralSubtree};
use x509_parser::num_bigint::BigUint;
use x509_parser::prelude::*;
use x509_parser::public_key::PublicKey;

use crate::yaml::{Map, Value};

/// Go numbers signature algorithms from 1, in this order. The RSA-PSS variants share an identifier and are left out.
const SIGNATURE_ALGORITHMS: [&str; 12] = [
    "1.2.840.113549.1.1.2",
    "1.2.840.113549.1.1.4",
    "1.2.840.113549.1.1.5",
    "1.2.840.113549.1.1.11",
    "1.2.840.113549.1.1.12",
    "1.2.840.113549.1.1.13",
    "1.2.840.10040.4.3",
    "2.16.840.1.101.3.4.3.2",
    "1.2.840.10045.4.1",
    "1.2.840.10045.4.3.2",
    "1.2.840.10045.4.3.3",
    "1.2.840.10045.4.3.4",
];
const ABSENT_LISTS: &str = "AuthorityKeyId CRLDistributionPoints ExtKeyUsage IssuingCertificateURL OCSPServer Policies \
    PolicyIdentifiers PolicyMappings SubjectKeyId UnhandledCriticalExtensions UnknownExtKeyUsage ExcludedDNSDomains \
    ExcludedEmailAddresses ExcludedIPRanges ExcludedURIDomains PermittedDNSDomains PermittedEmailAddresses \
    PermittedIPRanges PermittedURIDomains";
const ABSENT_FLAGS: &str = "BasicConstraintsValid IsCA MaxPathLenZero PermittedDNSDomainsCritical \
    InhibitAnyPolicyZero InhibitPolicyMappingZero RequireExplicitPolicyZero";
const ABSENT_NUMBERS: &str = "KeyUsage MaxPathLen InhibitAnyPolicy InhibitPolicyMapping RequireExplicitPolicy";

/// Decodes the first block of `text`. As in Kyverno, only RSA keys are accepted. Errors never quote the input.
pub(crate) fn decode(text: &str) -> Result<Value, &'static str> {
    const DAMAGED: &str = "the PEM block is damaged";
    let block = ::pem::parse(text).map_err(|_| "there is no PEM block")?;
    let mut fields = Map::from_iter([("Raw", bytes(block.contents())), ("ExtraExtensions", Value::Null)]);
    add_alternative_names(&[], &mut fields);
    match block.tag() {
        "CERTIFICATE" => {
            add_certificate(&X509Certificate::from_der(block.contents()).map_err(|_| DAMAGED)?.1, &mut fields)?;
        }
        "CERTIFICATE REQUEST" => {
            add_request(&X509CertificationRequest::from_der(block.contents()).map_err(|_| DAMAGED)?.1, &mut fields)?;
        }
        _ => return Err("the PEM block is neither a certificate nor a certificate request"),
    }
    Ok(fields.into())
}

fn add_certificate(certificate: &X509Certificate<'_>, fields: &mut Map) -> Result<(), &'static str> {
    for (names, absent) in [(ABSENT_LISTS, Value::Null), (ABSENT_FLAGS, false.into()), (ABSENT_NUMBERS, 0.into())] {
        names.split(' ').for_each(|name| fields.insert(name, absent.clone()));
    }
    add_subject(certificate.subject(), certificate.public_key(), fields)?;
    add_signature(&certificate.signature_algorithm, &certificate.signature_value.data, fields);
    let time = |time: ASN1Time| jiff::Timestamp::from_second(time.timestamp()).unwrap_or_default().to_string();
    fields.insert("Version", i64::from(certificate.version().0) + 1);
    fields.insert("SerialNumber", Value::number(certificate.serial.to_string().parse().unwrap_or_default()));
    fields.insert("Issuer", name(certificate.issuer()));
    fields.insert("RawIssuer", bytes(certificate.issuer().as_raw()));
    fields.insert("RawTBSCertificate", bytes(certificate.tbs_certificate.as_ref()));
    fields.insert("NotBefore", time(certificate.validity().not_before));
    fields.insert("NotAfter", time(certificate.validity().not_after));
    add_extensions(certificate.extensions(), fields);
    certificate.extensions().iter().for_each(|extension| add_certificate_extension(extension, fields));
    Ok(())
}

fn add_request(request: &X509CertificationRequest<'_>, fields: &mut Map) -> Result<(), &'static str> {
    let info = &request.certification_request_info;
    add_subject(&info.subject, &info.subject_pki, fields)?;
    add_signature(&request.signature_algorithm, &request.signature_value.data, fields);
    fields.insert("Version", i64::from(info.version.0));
    fields.insert("RawTBSCertificateRequest", bytes(info.raw));
    let extensions = info.iter_attributes().find_map(|attribute| match attribute.parsed_attribute() {
        ParsedCriAttribute::ExtensionRequest(request) => Some(request.extensions.as_slice()),
        _ => None,
    });
    add_extensions(extensions.unwrap_or_default(), fields);
    Ok(())
}

fn add_subject(subject: &X509Name<'_>, key: &SubjectPublicKeyInfo<'_>, fields: &mut Map) -> Result<(), &'static str> {
    let Ok(PublicKey::RSA(rsa)) = key.parsed() else { return Err("the key is not an RSA key") };
    let exponent = Value::number(rsa.try_exponent().unwrap_or_default() as f64);
    let modulus = BigUint::from_bytes_be(rsa.modulus).to_string();
    fields.insert("PublicKey", Map::from_iter([("N", modulus.into()), ("E", exponent)]));
    fields.insert("PublicKeyAlgorithm", 1);
    fields.insert("RawSubjectPublicKeyInfo", bytes(key.raw));
    fields.insert("Subject", name(subject));
    fields.insert("RawSubject", bytes(subject.as_raw()));
    Ok(())
}

fn add_signature(algorithm: &AlgorithmIdentifier<'_>, signature: &[u8], fields: &mut Map) {
    let id = algorithm.algorithm.to_id_string();
    let number = SIGNATURE_ALGORITHMS.iter().position(|known| *known == id).map_or(0, |at| at as i64 + 1);
    fields.insert("SignatureAlgorithm", number);
    fields.insert("Signature", bytes(signature));
}

fn add_extensions(extensions: &[X509Extension<'_>], fields: &mut Map) {
    let raw = |it: &X509Extension<'_>| {
        Map::from_iter([("Id", arcs(&it.oid)), ("Critical", it.critical.into()), ("Value", bytes(it.value))])
    };
    fields.insert("Extensions", list(extensions.iter().map(raw)));
    for extension in extensions {
        if let ParsedExtension::SubjectAlternativeName(names) = extension.parsed_extension() {
            add_alternative_names(&names.general_names, fields);
        }
    }
}

fn add_alternative_names(names: &[GeneralName<'_>], fields: &mut Map) {
    for field in ["DNSNames", "EmailAddresses", "IPAddresses", "URIs"] {
        let of_field = names.iter().filter_map(|name| match (field, name) {
            ("DNSNames", GeneralName::DNSName(text)) | ("EmailAddresses", GeneralName::RFC822Name(text)) => {
                Some(Value::from(*text))
            }
            ("IPAddresses", GeneralName::IPAddress(octets)) => address(octets),
            ("URIs", GeneralName::URI(text)) => uri(text),
            _ => None,
        });
        fields.insert(field, list(of_field));
    }
}

fn add_certificate_extension(extension: &X509Extension<'_>, fields: &mut Map) {
    let link = |name: &GeneralName<'_>| if let GeneralName::URI(text) = name { Some(Value::from(*text)) } else { None };
    match extension.parsed_extension() {
        ParsedExtension::BasicConstraints(constraints) => {
            fields.insert("BasicConstraintsValid", true);
            fields.insert("IsCA", constraints.ca);
            fields.insert("MaxPathLen", constraints.path_len_constraint.map_or(-1, i64::from));
            fields.insert("MaxPathLenZero", constraints.path_len_constraint == Some(0));
        }
        ParsedExtension::KeyUsage(usage) => fields.insert("KeyUsage", i64::from(usage.flags)),
        ParsedExtension::ExtendedKeyUsage(it) => {
            let known = [
                (0, it.any),
                (1, it.server_auth),
                (2, it.client_auth),
                (3, it.code_signing),
                (4, it.email_protection),
                (8, it.time_stamping),
                (9, it.ocsp_signing),
            ];
            fields.insert("ExtKeyUsage", list(known.iter().filter(|(_, is_set)| *is_set).map(|(n, _)| Value::Int(*n))));
            fields.insert("UnknownExtKeyUsage", list(it.other.iter().map(arcs)));
        }
        ParsedExtension::SubjectKeyIdentifier(id) => fields.insert("SubjectKeyId", bytes(id.0)),
        ParsedExtension::AuthorityKeyIdentifier(authority) => {
            fields.insert("AuthorityKeyId", authority.key_identifier.as_ref().map_or(Value::Null, |id| bytes(id.0)));
        }
        ParsedExtension::CertificatePolicies(policies) => {
            fields.insert("Policies", list(policies.iter().map(|policy| policy.policy_id.to_id_string())));
            fields.insert("PolicyIdentifiers", list(policies.iter().map(|policy| arcs(&policy.policy_id))));
        }
        ParsedExtension::CRLDistributionPoints(points) => {
            let names = points.iter().flat_map(|point| match &point.distribution_point {
                Some(DistributionPointName::FullName(names)) => names.as_slice(),
                _ => &[],
            });
            fields.insert("CRLDistributionPoints", list(names.filter_map(link)));
        }
        ParsedExtension::AuthorityInfoAccess(access) => {
            for (field, id) in [("OCSPServer", "1.3.6.1.5.5.7.48.1"), ("IssuingCertificateURL", "1.3.6.1.5.5.7.48.2")] {
                let places = access.iter().filter(|place| place.access_method.to_id_string() == id);
                fields.insert(field, list(places.filter_map(|place| link(&place.access_location))));
            }
        }
        ParsedExtension::NameConstraints(constraints) => {
            fields.insert("PermittedDNSDomainsCritical", extension.critical);
            add_name_constraints("Permitted", constraints.permitted_subtrees.as_deref().unwrap_or_default(), fields);
            add_name_constraints("Excluded", constraints.excluded_subtrees.as_deref().unwrap_or_default(), fields);
        }
        _ => {}
    }
}

fn add_name_constraints(side: &str, subtrees: &[GeneralSubtree<'_>], fields: &mut Map) {
    for field in ["DNSDomains", "EmailAddresses", "IPRanges", "URIDomains"] {
        let of_field = subtrees.iter().filter_map(|subtree| match (field, &subtree.base) {
            ("DNSDomains", GeneralName::DNSName(text))
            | ("EmailAddresses", GeneralName::RFC822Name(text))
            | ("URIDomains", GeneralName::URI(text)) => Some(Value::from(*text)),
            ("IPRanges", GeneralName::IPAddress(octets)) => {
                let (network, mask) = octets.split_at(octets.len() / 2);
                Some(Map::from_iter([("IP", address(network)?), ("Mask", bytes(mask))]).into())
            }
            _ => None,
        });
        fields.insert(&format!("{side}{field}"), list(of_field));
    }
}

fn name(name: &X509Name<'_>) -> Value {
    let text = |attribute: &AttributeTypeAndValue<'_>| Value::from(attribute.as_str().unwrap_or_default());
    let of_type = |arc: u8| {
        let id = format!("2.5.4.{arc}");
        name.iter_attributes().filter(move |attribute| attribute.attr_type().to_id_string() == id).map(text)
    };
    let lists = [
        ("Country", 6),
        ("Organization", 10),
        ("OrganizationalUnit", 11),
        ("Locality", 7),
        ("Province", 8),
        ("StreetAddress", 9),
        ("PostalCode", 17),
    ];
    let mut fields = Map::from_iter(lists.map(|(field, arc)| (field, list(of_type(arc)))));
    for (field, arc) in [("SerialNumber", 5), ("CommonName", 3)] {
        fields.insert(field, of_type(arc).last().unwrap_or_else(|| "".into()));
    }
    let names = name.iter_attributes().map(|it| Map::from_iter([("Type", arcs(it.attr_type())), ("Value", text(it))]));
    fields.insert("Names", list(names));
    fields.insert("ExtraNames", Value::Null);
    fields.into()
}

fn uri(text: &str) -> Option<Value> {
    let url = url::Url::parse(text).ok()?;
    let (opaque, path) = if url.cannot_be_a_base() { (url.path(), "") } else { ("", url.path()) };
    let mut fields = Map::from_iter([
        ("Scheme", url.scheme()),
        ("Opaque", opaque),
        ("Host", &url[url::Position::BeforeHost..url::Position::AfterPort]),
        ("Path", path),
        ("RawPath", ""),
        ("RawQuery", url.query().unwrap_or_default()),
        ("Fragment", url.fragment().unwrap_or_default()),
        ("RawFragment", ""),
    ]);
    fields.insert("User", Value::Null);
    fields.insert("OmitHost", false);
    fields.insert("ForceQuery", url.query() == Some(""));
    Some(fields.into())
}

fn address(octets: &[u8]) -> Option<Value> {
    let address =
        <[u8; 4]>::try_from(octets).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from));
    Some(address.ok()?.to_string().into())
}

fn arcs(id: &Oid<'_>) -> Value {
    id.iter().into_iter().flatten().map(|arc| Value::number(arc as f64)).collect()
}

fn bytes(data: &[u8]) -> Value {
    STANDARD.encode(data).into()
}

/// Go writes an empty list as null.
fn list<T: Into<Value>>(items: impl Iterator<Item = T>) -> Value {
    let list: Value = items.map(Into::into).collect();
    if list.items().is_empty() { Value::Null } else { list }
}
